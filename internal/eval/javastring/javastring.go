// Package javastring measures UTF-8 text as Java does, in UTF-16 units, without ever
// cutting a character in half. It has no state.
package javastring

import (
	"encoding/binary"
	"unicode/utf8"
)

// IsASCII reports whether each byte is a character.
func IsASCII(text []byte) bool {
	var seen uint64
	for ; len(text) >= 8; text = text[8:] {
		seen |= binary.LittleEndian.Uint64(text)
	}
	for _, b := range text {
		seen |= uint64(b)
	}
	return seen&0x8080808080808080 == 0
}

// unitsOf returns the units of the character that starts with b, and 0 inside a character.
func unitsOf(b byte) int {
	switch {
	case !utf8.RuneStart(b):
		return 0
	case b >= 0xF0:
		return 2
	default:
		return 1
	}
}

// Length returns the number of UTF-16 units.
func Length(text []byte) (units int) {
	if IsASCII(text) {
		return len(text)
	}
	for _, b := range text {
		units += unitsOf(b)
	}
	return units
}

// Offset returns the number of bytes in the characters that start within the first so many units.
func Offset(text []byte, units int) int {
	// The byte that follows is tested too, since it may belong to the last character.
	if units = min(max(units, 0), len(text)); IsASCII(text[:min(units+1, len(text))]) {
		return units
	}
	for at, b := range text {
		if units <= 0 && utf8.RuneStart(b) {
			return at
		}
		units -= unitsOf(b)
	}
	return len(text)
}

// Prefix returns the characters that lie wholly within the first so many units.
func Prefix(text []byte, units int) []byte {
	prefix := text[:Offset(text, units)]
	if len(prefix) > units && Length(prefix) > units {
		_, width := utf8.DecodeLastRune(prefix)
		return prefix[:len(prefix)-width]
	}
	return prefix
}

package display

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

var cellEscape = regexp.MustCompile(`\\(?:x[0-7][0-9a-f]|u[0-9a-f]{4})`)

// EscapeCell makes a CSV field safe for a spreadsheet and a terminal, in a way that [UnescapeCell] undoes. A formula gets an
// apostrophe before it. So does text with control characters, which are escaped, and text that looks like either result.
func EscapeCell(text string) string {
	lines := strings.Split(text, "\r\n")
	if !slices.ContainsFunc(lines, func(line string) bool { return strings.ContainsFunc(line, needsEscape) }) && !isFormula(text) && !isMarked(text) {
		return text
	}
	for i, line := range lines {
		var out strings.Builder
		for _, r := range cellEscape.ReplaceAllStringFunc(line, func(literal string) string { return `\x5c` + literal[1:] }) {
			switch {
			case !needsEscape(r):
				out.WriteRune(r)
			case r < utf8.RuneSelf:
				fmt.Fprintf(&out, `\x%02x`, r)
			default:
				fmt.Fprintf(&out, `\u%04x`, r)
			}
		}
		lines[i] = out.String()
	}
	return "'" + strings.Join(lines, "\r\n")
}

// CSVField escapes text with [EscapeCell] and quotes it if need be, also for a reader that splits at tabs.
// An empty text is quoted, which tells it from NULL.
func CSVField(text string) string {
	cell := EscapeCell(text)
	if first, _ := utf8.DecodeRuneInString(cell); cell == "" || unicode.IsSpace(first) || strings.ContainsAny(cell, ",\t\"\r\n") {
		return `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
	}
	return cell
}

// UnescapeCell returns the text that EscapeCell wrote as cell. Any other cell is returned as it is.
func UnescapeCell(cell string) string {
	if !isMarked(cell) {
		return cell
	}
	return cellEscape.ReplaceAllStringFunc(cell[1:], func(escaped string) string {
		r, _ := strconv.ParseInt(escaped[2:], 16, 32) // The pattern has checked it.
		return string(rune(r))
	})
}

func needsEscape(r rune) bool { return IsUnsafe(r) && r != '\n' && r != '\t' }

// isMarked reports whether a cell starts with an apostrophe that EscapeCell could have put there.
func isMarked(cell string) bool {
	return strings.HasPrefix(cell, "'") && (isFormula(strings.TrimLeft(cell, "'")) || cellEscape.MatchString(cell))
}

// isFormula reports whether a spreadsheet would run the text. A number is no formula.
func isFormula(text string) bool {
	if start := strings.TrimSpace(text); start == "" || !strings.Contains("=+-@", start[:1]) {
		return false
	}
	_, err := strconv.ParseFloat(text, 64)
	return err != nil
}

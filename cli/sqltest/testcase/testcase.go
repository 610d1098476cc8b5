// Package testcase holds what the runners of JSON test cases share: reading a file of cases,
// their topics and records, comparing what was written with what they expect, and reporting.
// It keeps no state.
package testcase

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"unicode/utf8"
)

// DecodeStrictly refuses unknown fields, since a misspelt expectation would check nothing.
func DecodeStrictly(text string, into any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if malformed, ok := errors.AsType[*json.SyntaxError](err); ok {
		// The library names only the first byte of a character such as a no-break space or a curly quote.
		if r, size := utf8.DecodeRuneInString(text[max(0, malformed.Offset-1):]); size > 1 {
			err = fmt.Errorf("JSON allows the character %#U only in strings: use plain spaces and straight quotes", r)
		}
		return fmt.Errorf("line %d: %w", 1+strings.Count(text[:malformed.Offset], "\n"), err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Type.Kind() == reflect.Int64 {
		return fmt.Errorf("%s must be a whole number, with no point or quotes, but is the %s", strings.ToLower(wrong.Field), wrong.Value)
	}
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("there is no JSON document")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the JSON document ends early: a bracket, brace or quote is not closed")
	case err == nil && strings.TrimSpace(text[decoder.InputOffset():]) != "":
		return errors.New("there is more text after the JSON document")
	}
	return err
}

// Parsed is one case of a file. If Err is set, Case holds as much as could be read.
type Parsed[C any] struct {
	Case C
	Err  error
}

// Parse reads a file of the form {"tests": [...]}. A malformed case does not spoil the others.
func Parse[C any](text string) ([]Parsed[C], error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New(`the file is empty: write its cases as {"tests": [...]}`)
	}
	var file struct {
		Tests    []json.RawMessage
		Comments json.RawMessage
	}
	if err := DecodeStrictly(text, &file); err != nil {
		return nil, err
	}
	cases := make([]Parsed[C], len(file.Tests))
	for i, raw := range file.Tests {
		if err := DecodeStrictly(string(raw), &cases[i].Case); err != nil {
			cases[i].Err = fmt.Errorf("the case is malformed: %w", err)
		}
	}
	return cases, nil
}

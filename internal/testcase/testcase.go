// Package testcase holds what the runners of JSON test cases share: reading a file of cases,
// their topics and records, comparing what was written with what they expect, and reporting.
// It keeps no state.
package testcase

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// DecodeStrictly refuses unknown fields, since a misspelt expectation would check nothing.
func DecodeStrictly(text string, into any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if malformed, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", 1+strings.Count(text[:malformed.Offset], "\n"), err)
	}
	if err == nil && strings.TrimSpace(text[decoder.InputOffset():]) != "" {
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

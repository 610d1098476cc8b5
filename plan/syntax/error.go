// Package syntax turns SQL text into a tree and back.
//
// Split cuts a script into statements, Parse or Piece.Parse builds the tree of
// one, and Format writes any node as canonical SQL. Names in the tree are
// already folded to upper case unless they were quoted, variables are already
// substituted, and parentheses leave no node. Every node knows its place in
// the text, so any later stage reports a user's mistake with Errorf.
//
// Nothing here keeps state between calls, and a tree is safe to share as long
// as nobody changes it.
package syntax

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/sluice-sql/sluice/internal/base/suggest"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Node is any part of a statement.
type Node interface {
	Span() Range
}

// Range is a stretch of the parsed text, in bytes. The zero Range is nowhere.
type Range struct {
	Start, End int
	source     *string
}

// Span makes a Range, and whatever embeds one, a Node.
func (r Range) Span() Range { return r }

// SourceText returns the text as it was written.
func (r Range) SourceText() string {
	if r.source == nil {
		return ""
	}
	return (*r.source)[r.Start:r.End]
}

// Position returns the line and the column, in characters, at which the range
// starts. Both count from 1, and are 0 for the zero Range.
func (r Range) Position() (line, column int) {
	if r.source == nil {
		return 0, 0
	}
	return strings.Count((*r.source)[:r.Start], "\n") + 1, utf8.RuneCountInString(r.linePrefix()) + 1
}

func (r Range) linePrefix() string {
	before := (*r.source)[:r.Start]
	return strings.TrimPrefix(before[strings.LastIndexByte(before, '\n')+1:], byteOrderMark)
}

// Error is a user's mistake in a statement, found by the parser or any later stage.
type Error struct {
	Range        Range
	Line, Column int    // from 1; 0 if the mistake has no place in the text
	Message      string // what is wrong
	Suggestion   string // what to write instead; may be empty
	Kind         pb.SqlError_Kind
	cause        error
}

// Errorf reports a mistake at a node, which may be nil. It understands %w.
func Errorf(at Node, format string, args ...any) *Error {
	cause := fmt.Errorf(format, args...)
	e := &Error{Message: cause.Error(), cause: cause}
	if at != nil {
		e.Range = at.Span()
		e.Line, e.Column = e.Range.Position()
	}
	return e
}

// Of gives the mistake a kind, and returns e.
func (e *Error) Of(kind pb.SqlError_Kind) *Error {
	e.Kind = kind
	return e
}

// Suggest says what to write instead, and returns e.
func (e *Error) Suggest(format string, args ...any) *Error {
	e.Suggestion = fmt.Sprintf(format, args...)
	return e
}

// SuggestNearest proposes the candidate closest to word, if one is close, and returns e.
func (e *Error) SuggestNearest(word string, candidates []string) *Error {
	if question := suggest.DidYouMean(word, candidates); question != "" {
		e.Suggestion = question
	}
	return e
}

// Unwrap gives access to an error that Errorf wrapped.
func (e *Error) Unwrap() error { return e.cause }

// Error returns the position, the message and the suggestion on one line.
func (e *Error) Error() string {
	if e.Suggestion == "" {
		return e.headline()
	}
	return e.headline() + "; " + e.Suggestion
}

func (e *Error) headline() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d:%d: %s", e.Line, e.Column, e.Message)
}

// Render returns the error on several lines, with the SQL and carets under the mistake.
func (e *Error) Render() string {
	text := e.headline()
	if e.Line != 0 {
		text += "\n" + e.Range.Excerpt()
	}
	if e.Suggestion != "" {
		text += "\nhint: " + e.Suggestion
	}
	return text
}

// excerptContext is how many characters Excerpt shows on each side of the range's start.
const excerptContext = 80

// Excerpt returns two lines: the one on which the range starts, and carets under the range.
func (r Range) Excerpt() string {
	if r.source == nil {
		return ""
	}
	rest, _, _ := strings.Cut((*r.source)[r.Start:], "\n")
	before, after := []rune(r.linePrefix()), []rune(strings.TrimRight(rest, "\r"))
	carets := max(1, min(utf8.RuneCountInString(r.SourceText()), len(after), excerptContext))
	if len(before) > excerptContext {
		before = append([]rune("..."), before[len(before)-excerptContext:]...)
	}
	if len(after) > excerptContext {
		after = append(after[:excerptContext], []rune("...")...)
	}
	line := strings.ReplaceAll(string(before)+string(after), "\t", " ")
	return "  " + line + "\n  " + strings.Repeat(" ", len(before)) + strings.Repeat("^", carets)
}

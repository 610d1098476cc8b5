// Package sqlerror shows the error of a statement at its place in the script that it came from.
package sqlerror

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"google.golang.org/grpc/status"

	"github.com/sluice-sql/sluice/internal/data/display"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// statementError is a statement that failed. Its text is ready to print, on several lines.
type statementError struct {
	// path is empty if the SQL is not from a file.
	path    string
	located *syntax.Error
	cause   error
	// secret is set if the line of the error must not be shown.
	secret bool
}

func (e *statementError) Unwrap() error { return e.cause }

func (e *statementError) Error() string {
	text := e.located.Render()
	if e.secret {
		text = e.located.Error()
	}
	if e.path != "" {
		text = e.path + ":" + strings.TrimPrefix(text, "line ")
	}
	// One character stands for one, so that the carets stay in place.
	return strings.Map(func(r rune) rune {
		if r != '\n' && display.IsUnsafe(r) {
			return utf8.RuneError
		}
		return r
	}, text)
}

// Locate ties a statement's error to its place in the whole text. The server knows only the statement.
func Locate(err error, path, text string, piece syntax.Piece) error {
	var inner *statementError
	var local *syntax.Error
	remote := serverDetail(err)
	switch {
	case errors.As(err, &inner):
		return err
	case errors.As(err, &local) && local.Line > 0:
		return &statementError{path, local, err, secretOnLine(text, local.Range.Start)}
	case remote != nil:
		at := wordAt(piece.Range, int(remote.GetLine()), int(remote.GetColumn()))
		located := syntax.Errorf(at, "%s", remote.GetMessage())
		located.Suggestion = remote.GetSuggestion()
		return &statementError{path, located, err, secretOnLine(text, at.Start)}
	case path == "":
		return err
	default:
		line, _ := piece.Position()
		return fmt.Errorf("%s:%d: %w", path, line, err)
	}
}

// Position returns the line and column of an error that Locate has placed, and zeros for any other.
func Position(err error) (line, column int) {
	if placed, ok := errors.AsType[*statementError](err); ok {
		return placed.located.Line, placed.located.Column
	}
	return 0, 0
}

// serverDetail returns the place that a server gave for an error, or nil.
func serverDetail(err error) *pb.SqlError {
	for _, detail := range status.Convert(err).Details() {
		if found, ok := detail.(*pb.SqlError); ok {
			return found
		}
	}
	return nil
}

// secretOnLine reports whether a statement with a connector's settings touches the line that has this offset.
func secretOnLine(text string, offset int) bool {
	rest, _, _ := strings.Cut(text[offset:], "\n")
	start, end := strings.LastIndexByte(text[:offset], '\n')+1, offset+len(rest)
	return slices.ContainsFunc(syntax.Split(text).Statements, func(piece syntax.Piece) bool {
		return piece.Start < end && start < piece.End && piece.PublicText() != piece.SourceText()
	})
}

// wordAt returns the word at a line and column of a statement, both counted from 1.
func wordAt(statement syntax.Range, line, column int) syntax.Range {
	rest := statement.SourceText()
	for range line - 1 {
		_, rest, _ = strings.Cut(rest, "\n")
	}
	for range column - 1 {
		_, size := utf8.DecodeRuneInString(rest)
		rest = rest[size:]
	}
	word := statement
	word.Start, word.End = statement.End-len(rest), statement.End-len(strings.TrimLeftFunc(rest, inWord))
	return word
}

func inWord(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

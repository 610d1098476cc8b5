package manifest

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/sqlerror"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// space is a set of names in which each means one thing.
type space uint8

const (
	// relations are streams, tables and views.
	relations space = iota
	types
	functions
	settings
	// queries are INSERT INTO ... SELECT by their ids, and unnamedInserts by their texts.
	queries
	unnamedInserts
	rows
)

type key struct {
	space space
	name  string
}

// Entry is a statement with the session that it runs in.
type Entry struct {
	Statement syntax.Statement
	Session   *pb.Session

	// file is nil for a statement that pruning has made.
	file    *pb.SqlFile
	piece   syntax.Piece
	key     key
	subject string
	// These are what the statement says about something that already has its name.
	drops, replaces, ifNotExists bool
	// repeat counts the equal rows before this one.
	repeat int
}

// identify finds out what the statement defines or drops, and reports whether there is such a thing.
func (e *Entry) identify() bool {
	name := func(in space, kind string, name syntax.Name) {
		e.key, e.subject = key{in, name.Value}, strings.ToLower(kind)+" "+syntax.Format(name)
	}
	switch s := e.Statement.(type) {
	case *syntax.CreateSource:
		name(relations, string(s.Kind), s.Name)
		e.replaces, e.ifNotExists = s.OrReplace, s.IfNotExists
	case *syntax.CreateView:
		name(relations, "view", s.Name)
		e.replaces, e.ifNotExists = s.OrReplace, s.IfNotExists
	case *syntax.CreateType:
		name(types, "type", s.Name)
		e.ifNotExists = s.IfNotExists
	case *syntax.CreateFunction:
		name(functions, "function", s.Name)
		e.replaces, e.ifNotExists = s.OrReplace, s.IfNotExists
	case *syntax.DropFunction:
		name(functions, "function", s.Name)
		e.drops, s.IfExists = true, true
	case *syntax.DropSource:
		name(relations, string(s.Kind), s.Name)
		e.drops, s.IfExists = true, true
	case *syntax.DropView:
		name(relations, "view", s.Name)
		e.drops, s.IfExists = true, true
	case *syntax.DropType:
		name(types, "type", s.Name)
		e.drops, s.IfExists = true, true
	case *syntax.Set:
		e.key, e.subject, e.replaces = key{settings, plan.SettingName(s)}, "setting "+plan.SettingName(s), true
	case *syntax.InsertSelect:
		id, text := plan.InsertIdentity(s)
		if e.key, e.subject = (key{queries, id}), insertSubject(s); id == "" {
			e.key = key{unnamedInserts, text}
		}
	default:
		return false
	}
	return true
}

func insertSubject(s *syntax.InsertSelect) string {
	subject := "insert into " + syntax.Format(s.Target)
	if read := syntax.UsesOf(s).Relations[1:]; len(read) > 0 {
		subject += " from " + strings.Join(lists.Map(read, func(name syntax.Name) string { return syntax.Format(name) }), ", ")
	}
	return subject
}

// needs returns the names that must be defined before the statement runs.
func (e *Entry) needs() []key { return needsOf(e.Statement) }

func needsOf(statement syntax.Statement) (keys []key) {
	uses := syntax.UsesOf(statement)
	for in, names := range [][]syntax.Name{relations: uses.Relations, types: uses.Types, functions: uses.Functions} {
		for _, name := range names {
			keys = append(keys, key{space(in), name.Value})
		}
	}
	return keys
}

// infersColumns reports whether the statement takes its value columns from the schema registry.
func (e *Entry) infersColumns() bool {
	s, ok := e.Statement.(*syntax.CreateSource)
	return ok && s.As == nil && !slices.ContainsFunc(s.Columns, func(c *syntax.ColumnDef) bool { return c.Role == syntax.ValueColumn })
}

// rank orders entries that do not need each other.
func (e *Entry) rank() int {
	switch {
	case e.key.space == settings:
		return -1
	case e.drops:
		return 1
	}
	return 0
}

// Source returns the name of the statement's file, and its text there.
func (e *Entry) Source() (file string, at syntax.Range) { return e.file.GetName(), e.piece.Range }

func (e *Entry) line() int {
	line, _ := e.piece.Position()
	return line
}

func (e *Entry) place() string { return fmt.Sprintf("%s:%d", e.file.GetName(), e.line()) }

const digestBytes = 16

// RowDigest names the row of an INSERT ... VALUES in Catalog.script.
func (e *Entry) RowDigest() []byte { return StatementDigest(e.Statement) }

// StatementDigest names a statement in Catalog.script. It ignores comments, layout and the case of keywords.
func StatementDigest(statement syntax.Statement) []byte {
	sum := sha256.Sum256([]byte(syntax.Format(statement)))
	return sum[:digestBytes]
}

// RowWritten reports whether the catalog records the row of an INSERT ... VALUES.
func (e *Entry) RowWritten(catalog *pb.Catalog) bool {
	digest, written := e.RowDigest(), 0
	for _, step := range catalog.GetScript() {
		if step.GetPending() == nil && bytes.Equal(step.GetDigest(), digest) {
			written++
		}
	}
	return written > e.repeat
}

// Describe returns a failure of the statement in words, with its place in the files.
func (e *Entry) Describe(mistake *syntax.Error) string {
	if e.file == nil {
		return fmt.Sprintf("cannot prune %s: %s", e.subject, mistake.Message)
	}
	// A mistake may have no place, or one in the stored text of a view.
	text, at := e.file.GetText(), mistake.Range
	if mistake.Line == 0 || at.End > len(text) || text[at.Start:at.End] != at.SourceText() {
		mistake = syntax.Errorf(e.piece, "%s", mistake.Message).Suggest("%s", mistake.Suggestion)
	}
	return sqlerror.Locate(mistake, e.file.GetName(), text, e.piece).Error()
}

// Mistakes is all that is wrong with the files, for the catalog that they were checked against.
type Mistakes struct{ list []string }

const shownMistakes = 10

func (m *Mistakes) add(e *Entry, err error) {
	mistake, ok := errors.AsType[*syntax.Error](err)
	if !ok {
		mistake = syntax.Errorf(nil, "%w", err)
	}
	m.list = append(m.list, e.Describe(mistake))
}

func (m *Mistakes) Error() string {
	if len(m.list) > shownMistakes {
		return fmt.Sprintf("%s\nand %d more", strings.Join(m.list[:shownMistakes], "\n"), len(m.list)-shownMistakes)
	}
	return strings.Join(m.list, "\n")
}

// Package manifest reads SQL files as a description of a catalog, and works out the steps that make
// a catalog match it. It does no I/O of its own. Call [Read], and then [Manifest.Plan].
//
// A Manifest is safe to share.
package manifest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/base/lists"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Input is what a manifest is read from.
type Input struct {
	Files []*pb.SqlFile
	// Variables hold against DEFINE.
	Variables map[string]string
	// Prune says that the files describe the whole catalog.
	Prune bool
	// Rows allows INSERT ... VALUES, for a caller that records each row in Catalog.script.
	Rows bool
	// Beside, if set, returns what reads the modules that a file names. Read adds those to the file.
	Beside func(file string) func(name string) ([]byte, error)
}

// Manifest is what files say should exist.
type Manifest struct {
	// Asserts must hold before a plan is made.
	Asserts []*Entry
	// entries has each after those that it needs.
	entries []*Entry
	byKey   map[key]*Entry
	prune   bool
}

// Read parses the files. Its error is a *Mistakes.
func Read(in Input) (*Manifest, error) {
	r := &reader{
		Manifest: &Manifest{byKey: map[key]*Entry{}, prune: in.Prune},
		rows:     in.Rows, beside: in.Beside, session: plan.SessionWith(in.Variables), repeats: map[string]int{}, undefined: map[string]bool{},
	}
	var mistakes Mistakes
	statements := 0
	for _, file := range in.Files {
		for _, piece := range syntax.Split(file.GetText()).Statements {
			e := &Entry{Session: r.session, file: file, piece: piece}
			if err := r.read(e); err != nil {
				mistakes.add(e, err)
			}
			r.session = e.Session
			statements++
		}
	}
	if statements == 0 {
		mistakes.list = append(mistakes.list, "there are no statements in "+strings.Join(lists.Map(in.Files, (*pb.SqlFile).GetName), ", "))
	}
	if len(mistakes.list) == 0 {
		r.entries = slices.DeleteFunc(r.entries, func(e *Entry) bool { return r.byKey[e.key] != e })
		r.sort(&mistakes)
	}
	if len(mistakes.list) > 0 {
		return nil, &mistakes
	}
	joined := syntax.JoinedBy(lists.Map(r.entries, func(e *Entry) syntax.Statement { return e.Statement }))
	for _, e := range r.entries {
		syntax.MarkJoined(e.Statement, joined)
	}
	return r.Manifest, nil
}

// Entries returns the statements but for ASSERT, each after those that it needs.
func (m *Manifest) Entries() []*Entry { return m.entries }

// Digest is the same for files that differ only in comments, layout and the case of keywords.
func (m *Manifest) Digest() []byte {
	hash := sha256.New()
	fmt.Fprintln(hash, m.prune)
	for _, e := range slices.Concat(m.Asserts, m.entries) {
		fmt.Fprintf(hash, "%q %q\n", syntax.Format(e.Statement), e.Session.GetProperties())
		if create, ok := e.Statement.(*syntax.CreateFunction); ok {
			hash.Write(create.Module)
		}
	}
	return hash.Sum(nil)[:digestBytes]
}

// reader follows the statements from first to last. A later one may amend or undo an earlier definition.
type reader struct {
	*Manifest
	rows    bool
	beside  func(file string) func(name string) ([]byte, error)
	session *pb.Session
	// repeats counts the rows so far, by their digests.
	repeats map[string]int
	// undefined has the variables that have been reported.
	undefined map[string]bool
}

// read takes in one statement, and leaves in the entry the session for the next.
func (r *reader) read(e *Entry) (err error) {
	if e.Statement, err = e.piece.Parse(plan.Variables(nil, e.Session)); err != nil {
		return err
	}
	if err := plan.AttachModule(e.Statement, func(name string) ([]byte, error) { return r.module(e.file, name) }); err != nil {
		return err
	}
	if err := r.add(e); err != nil {
		return err
	}
	return r.checkVariables(e)
}

func (r *reader) module(file *pb.SqlFile, name string) (code []byte, err error) {
	if code = file.GetModules()[name]; code != nil || r.beside == nil {
		return code, nil
	}
	if file.Modules == nil {
		file.Modules = map[string][]byte{}
	}
	file.Modules[name], err = r.beside(file.GetName())(name)
	return file.Modules[name], err
}

// checkVariables refuses a string with an undefined ${name}. The shell leaves that as it is, but here
// a forgotten --define would change a running query. Only REGEXP_REPLACE has its own use for the form.
func (r *reader) checkVariables(e *Entry) error {
	variables := plan.Variables(nil, e.Session)
	if e.Session.GetProperties()["ksql.variable.substitution.enable"] == "false" || e.piece.HasWord("REGEXP_REPLACE") {
		return nil
	}
	if name, at := e.piece.UndefinedInString(variables); name != "" && !r.undefined[name] {
		r.undefined[name] = true
		return syntax.Errorf(at, "the variable %s is not defined", name).
			Suggest("give it with --define or DEFINE; to keep the text, write DEFINE %[1]s = '${%[1]s}';", name).
			SuggestNearest(name, slices.Sorted(maps.Keys(variables)))
	}
	return nil
}

func (r *reader) add(e *Entry) error {
	switch s := e.Statement.(type) {
	case *syntax.Set:
		if !s.System {
			return e.changeSession()
		}
	case *syntax.Define, *syntax.Undefine, *syntax.Unset, *syntax.SetCLI:
		return e.changeSession()
	case *syntax.AssertTopic, *syntax.AssertSchema:
		r.Asserts = append(r.Asserts, e)
		return nil
	case *syntax.InsertValues:
		return r.addRows(e, s)
	case *syntax.AlterSource:
		return r.addColumns(e, s)
	case *syntax.DropSource, *syntax.DropView:
		if e.piece.HasWord("CASCADE") {
			return syntax.Errorf(s, "CASCADE would drop what the files do not name").Suggest("write a DROP for each, or remove their definitions and use --prune")
		}
	}
	if !e.identify() {
		return syntax.Errorf(e.piece, "this statement defines nothing, so it cannot be applied").
			Suggest("files hold CREATE, INSERT INTO ... SELECT, ALTER, DROP, SET, DEFINE and ASSERT; run others, and those about connectors, with sluice sql")
	}
	return r.define(e)
}

func (e *Entry) changeSession() error {
	action, err := plan.Compile(context.Background(), e.Statement, nil, e.Session, nil, nil)
	if change, ok := action.(*plan.SessionChange); ok {
		e.Session = change.Session
	}
	return err
}

// define makes an entry the last word on its name.
func (r *reader) define(e *Entry) error {
	earlier := r.byKey[e.key]
	switch {
	case earlier == nil:
	case e.key.space == unnamedInserts, e.ifNotExists && !earlier.drops:
		return nil
	case earlier.file != e.file, !earlier.drops && !e.drops && !e.replaces:
		return syntax.Errorf(e.piece, "%s is also defined at %s", e.subject, earlier.place()).Suggest("keep one of the two")
	case e.drops:
		maps.DeleteFunc(r.byKey, func(k key, row *Entry) bool { return k.space == rows && slices.Contains(row.needs(), e.key) })
	case !earlier.drops:
		inheritTopic(e.Statement, earlier.Statement)
		*earlier = *e
		return nil
	}
	r.put(e)
	return nil
}

func (r *reader) put(e *Entry) {
	r.byKey[e.key] = e
	r.entries = append(r.entries, e)
}

// inheritTopic keeps a CREATE OR REPLACE on the topic of the statement that it replaces, as it would stay if both ran.
func inheritTopic(later, earlier syntax.Statement) {
	next, isSource := later.(*syntax.CreateSource)
	old, wasSource := earlier.(*syntax.CreateSource)
	if !isSource || !wasSource {
		return
	}
	for _, p := range old.With {
		given := slices.ContainsFunc(next.With, func(other *syntax.Property) bool { return other.Name.Value == p.Name.Value })
		if !given && slices.Contains([]string{"KAFKA_TOPIC", "PARTITIONS", "REPLICAS"}, p.Name.Value) {
			next.With = append(next.With, p)
		}
	}
}

func (r *reader) addColumns(e *Entry, s *syntax.AlterSource) error {
	if earlier := r.byKey[key{relations, s.Name.Value}]; earlier != nil && earlier.file == e.file {
		if create, ok := earlier.Statement.(*syntax.CreateSource); ok && create.Kind == s.Kind && create.As == nil && !earlier.infersColumns() {
			create.Columns = append(create.Columns, s.Add...)
			return nil
		}
	}
	return syntax.Errorf(s.Name, "ALTER adds to the columns that a CREATE %s declares earlier in the same file, and there is none", s.Kind).
		Suggest("write the column in the definition")
}

// addRows makes an entry of each row, since Catalog.script can account for only one record at a time.
func (r *reader) addRows(e *Entry, s *syntax.InsertValues) error {
	if !r.rows {
		return syntax.Errorf(s, "INSERT ... VALUES would write its rows again at each run").Suggest("write them with sluice sql or sluice load")
	}
	for i := range s.Rows {
		one, row := *s, *e
		one.Rows, row.Statement = s.Rows[i:i+1], &one
		digest := string(row.RowDigest())
		row.repeat = r.repeats[digest]
		row.key, row.subject = key{rows, fmt.Sprint(digest, row.repeat)}, "a row of "+syntax.Format(s.Target)
		r.repeats[digest]++
		r.put(&row)
	}
	return nil
}

// sort keeps the order of the files, but puts settings first, drops last, and each definition before its first use.
func (m *Manifest) sort(mistakes *Mistakes) {
	var sorted, path []*Entry
	placed := map[*Entry]bool{}
	var place func(*Entry)
	place = func(e *Entry) {
		if done, begun := placed[e]; done {
			return
		} else if begun {
			circle := lists.Map(path[slices.Index(path, e):], func(e *Entry) string { return e.subject })
			mistakes.add(e, syntax.Errorf(e.piece, "the definitions go in a circle: %s", strings.Join(append(circle, e.subject), " needs ")))
			return
		}
		placed[e], path = false, append(path, e)
		for _, needed := range e.needs() {
			if other := m.byKey[needed]; other != nil && !other.drops {
				place(other)
			}
		}
		placed[e], path, sorted = true, path[:len(path)-1], append(sorted, e)
	}
	slices.SortStableFunc(m.entries, func(a, b *Entry) int { return a.rank() - b.rank() })
	for _, e := range m.entries {
		place(e)
	}
	m.entries = sorted
}

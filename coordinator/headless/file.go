package headless

import (
	"bytes"
	"context"
	"slices"

	"github.com/sluice-sql/sluice/internal/eval/wasm"
	"github.com/sluice-sql/sluice/plan"
	"github.com/sluice-sql/sluice/plan/manifest"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// File is a queries file.
type File struct {
	manifest *manifest.Manifest
	// refusal says why there is no manifest. It waits for the catalog, which may record that the file has run.
	refusal error
	// steps is what Catalog.script holds once 0.1.0 has run the file, one statement after another.
	steps [][]byte
}

// Read parses the text of a queries file. The path is for messages.
func Read(path, text string, prune bool) (*File, error) {
	f := &File{}
	f.manifest, f.refusal = manifest.Read(manifest.Input{Files: []*pb.SqlFile{{Name: path, Text: text}}, Prune: prune, Rows: true, Beside: wasm.Beside})
	if !prune {
		f.steps = stepsOf(text)
	}
	if f.refusal != nil && f.steps == nil {
		return nil, f.refusal
	}
	return f, nil
}

// stepsOf returns the digest of each statement, or nil for a file that 0.1.0 cannot have run.
func stepsOf(text string) (steps [][]byte) {
	session := &pb.Session{}
	for _, piece := range syntax.Split(text).Statements {
		statement, err := piece.Parse(plan.Variables(nil, session))
		if err != nil {
			return nil
		}
		switch statement.(type) {
		case *syntax.Define, *syntax.Undefine, *syntax.Set, *syntax.Unset:
			action, err := plan.Compile(context.Background(), statement, nil, session, nil, nil)
			if err != nil {
				return nil
			}
			if change, ok := action.(*plan.SessionChange); ok {
				session = change.Session
			}
		case *syntax.InsertValues, *syntax.AssertTopic, *syntax.AssertSchema:
		default:
			if syntax.CommandID(statement) == "" {
				return nil
			}
		}
		steps = append(steps, manifest.StatementDigest(statement))
	}
	return steps
}

// ranInOrder reports whether the catalog is what 0.1.0 made of this very file. Applying the file could change
// or refuse that, as where a source gained a column after a query had taken all its columns.
func (f *File) ranInOrder(catalog *pb.Catalog) bool {
	return f.steps != nil && slices.EqualFunc(catalog.GetScript(), f.steps, func(step *pb.ScriptStep, digest []byte) bool {
		return step.GetPending() == nil && bytes.Equal(step.GetDigest(), digest)
	})
}

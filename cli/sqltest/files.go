package sqltest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path/filepath"

	"github.com/sluice-sql/sluice/cli/sqltest/testcase"
	"github.com/sluice-sql/sluice/internal/base/textfile"
)

// Files are the paths of one test as ksql-test-runner takes it. Input may be empty, if the statements insert the rows.
type Files struct{ SQL, Input, Output string }

// RunFiles runs the one case that the files hold, which is named after the SQL file.
func RunFiles(ctx context.Context, files Files, opts Options) iter.Seq[testcase.Result] {
	return func(yield func(testcase.Result) bool) {
		cases, err := files.load()
		runAll(ctx, files.SQL, cases, err, opts, yield)
	}
}

func (f Files) load() ([]testCase, error) {
	sql, err := textfile.Read(f.SQL)
	if err != nil {
		return nil, err
	}
	var in struct{ Inputs []testcase.Record }
	var out struct{ Outputs []testcase.Record }
	if f.Input != "" {
		if err := readRecords(f.Input, "inputs", &in, &in.Inputs); err != nil {
			return nil, err
		}
	}
	if err := readRecords(f.Output, "outputs", &out, &out.Outputs); err != nil {
		return nil, err
	}
	c := &jsonCase{Statements: []string{sql}, Inputs: in.Inputs, Outputs: out.Outputs}
	return []testCase{{filepath.Base(f.SQL), c.run, c.asserts()}}, nil
}

// readRecords decodes a file into a document whose one field, with the name, is records.
func readRecords(path, name string, document any, records *[]testcase.Record) error {
	text, err := textfile.Read(path)
	if err != nil {
		return err
	}
	if err = testcase.DecodeStrictly(text, document); err == nil && *records == nil {
		err = errors.New("it has no list of records")
	}
	if err != nil {
		return fmt.Errorf(`%s should hold {"%s": [...]}: %w`, path, name, err)
	}
	return nil
}

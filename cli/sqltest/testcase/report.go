package testcase

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"strings"
)

// Result is the outcome of one case of a file. Err is nil if it passed.
type Result struct {
	Path, Name string
	Err        error
}

// Report writes results to w: for people the failures and a
// summary, or with asJSON one object a line for every case. It returns how many failed.
func Report(ctx context.Context, w io.Writer, results iter.Seq[Result], asJSON bool) (failed int, err error) {
	passed := 0
	for result := range results {
		line := struct {
			File    string `json:"file"`
			Name    string `json:"name"`
			Status  string `json:"status"`
			Message string `json:"message,omitempty"`
		}{File: filepath.Base(result.Path), Name: result.Name, Status: "pass"}
		if result.Err == nil {
			passed++
		} else {
			failed++
			line.Status, line.Message = "fail", result.Err.Error()
		}
		if asJSON {
			err = json.NewEncoder(w).Encode(line)
		} else if result.Err != nil {
			_, err = fmt.Fprintf(w, "FAIL %s: %s\n    %s\n\n", result.Path, line.Name, strings.ReplaceAll(line.Message, "\n", "\n    "))
		}
		if err != nil {
			return failed, err
		}
	}
	if err = ctx.Err(); err == nil && passed+failed == 0 {
		err = fmt.Errorf("no case has a matching name")
	}
	if err == nil && !asJSON {
		_, err = fmt.Fprintf(w, "%d passed, %d failed\n", passed, failed)
	}
	return failed, err
}

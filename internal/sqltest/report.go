package sqltest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

// Report runs the files and writes their results to w: for people the failures and a
// summary, or with asJSON one object a line for every case. It returns how many failed.
func Report(ctx context.Context, w io.Writer, paths []string, opts Options, asJSON bool) (failed int, err error) {
	passed := 0
	for _, path := range paths {
		for result := range RunFile(ctx, path, opts) {
			line := struct {
				File    string `json:"file"`
				Name    string `json:"name"`
				Status  string `json:"status"`
				Message string `json:"message,omitempty"`
			}{File: filepath.Base(path), Name: result.Name, Status: "pass"}
			if result.Err == nil {
				passed++
			} else {
				failed++
				line.Status, line.Message = "fail", result.Err.Error()
			}
			if asJSON {
				err = json.NewEncoder(w).Encode(line)
			} else if result.Err != nil {
				_, err = fmt.Fprintf(w, "FAIL %s: %s\n    %s\n\n", path, line.Name, strings.ReplaceAll(line.Message, "\n", "\n    "))
			}
			if err != nil {
				return failed, err
			}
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

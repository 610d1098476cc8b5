// Package apply is `sluice apply`: it sends files to a cluster, and prints the plan and what becomes of it.
package apply

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sluice-sql/sluice/client"
	"github.com/sluice-sql/sluice/internal/base/textfile"
	"github.com/sluice-sql/sluice/internal/data/display"
	"github.com/sluice-sql/sluice/internal/eval/wasm"
	"github.com/sluice-sql/sluice/plan/manifest"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// progressEvery keeps the log of a long wait short.
const progressEvery = 2 * time.Second

// Read returns the files, with the modules that their statements name, and what they say should exist.
func Read(paths []string, variables map[string]string) ([]*pb.SqlFile, *manifest.Manifest, error) {
	var files []*pb.SqlFile
	for _, path := range paths {
		text, err := textfile.Read(path)
		if err != nil {
			return nil, nil, err
		}
		files = append(files, &pb.SqlFile{Name: path, Text: text})
	}
	m, err := manifest.Read(manifest.Input{Files: files, Variables: variables, Beside: wasm.Beside})
	return files, m, err
}

// Run puts the files in the request and sends it. It reports whether the plan has a change.
func Run(ctx context.Context, c *client.Client, paths []string, request *pb.ApplyRequest, stdout, stderr io.Writer) (changes bool, err error) {
	if request.Files, _, err = Read(paths, request.Variables); err != nil {
		return false, err
	}
	p := &printer{out: stdout, log: stderr, shown: map[string]time.Time{}}
	err = c.Apply(ctx, request, p.print)
	if err == nil && p.rebuilds && !request.DryRun && !request.Wait {
		fmt.Fprintln(stdout, "Rebuilds go on in the background. Run this again with --wait to follow them.")
	}
	return p.changes, err
}

type printer struct {
	out, log          io.Writer
	changes, rebuilds bool
	// shown has the time of each query's last line of progress.
	shown map[string]time.Time
}

func (p *printer) print(response *pb.ApplyResponse) {
	switch event := response.Event.(type) {
	case *pb.ApplyResponse_Plan:
		p.plan(event.Plan)
	case *pb.ApplyResponse_Done:
		fmt.Fprintln(p.out, display.Printable(doneWords[event.Done.Action]+" "+subject(event.Done)))
		p.warn(event.Done)
	case *pb.ApplyResponse_Progress:
		if id := event.Progress.QueryId; event.Progress.Done || time.Since(p.shown[id]) >= progressEvery {
			p.shown[id] = time.Now()
			fmt.Fprintln(p.out, display.Printable(id+": "+event.Progress.Text))
		}
	}
}

var doneWords = map[pb.ApplyStep_Action]string{
	pb.ApplyStep_ACTION_CREATE: "Created", pb.ApplyStep_ACTION_IN_PLACE: "Changed",
	pb.ApplyStep_ACTION_REBUILD: "Started to rebuild", pb.ApplyStep_ACTION_DROP: "Dropped",
}

func subject(step *pb.ApplyStep) string {
	if step.QueryId == "" {
		return step.Subject
	}
	return step.Subject + " (" + step.QueryId + ")"
}

func (p *printer) plan(plan *pb.ApplyPlan) {
	table := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)
	counts := map[pb.ApplyStep_Action]int{}
	for _, step := range plan.Steps {
		counts[step.Action]++
		line := pb.ActionText(step.Action) + "\t" + display.Printable(step.Subject)
		if step.Action == pb.ApplyStep_ACTION_REBUILD {
			line += ", reading " + humanize.Comma(step.Reads) + " offsets"
		}
		if step.Note != "" {
			line += ": " + display.Printable(step.Note)
		}
		fmt.Fprintln(table, line)
	}
	_ = table.Flush() // As for the other lines, a closed output does not stop a deployment.
	for _, step := range plan.Steps {
		p.warn(step)
	}
	for _, warning := range plan.Warnings {
		fmt.Fprintln(p.log, "warning:", display.Printable(warning))
	}
	var totals []string
	for _, action := range []pb.ApplyStep_Action{pb.ApplyStep_ACTION_CREATE, pb.ApplyStep_ACTION_IN_PLACE, pb.ApplyStep_ACTION_REBUILD, pb.ApplyStep_ACTION_DROP} {
		if counts[action] > 0 {
			totals = append(totals, fmt.Sprintf("%d to %s", counts[action], pb.ActionText(action)))
		}
	}
	p.changes, p.rebuilds = p.changes || len(totals) > 0, p.rebuilds || counts[pb.ApplyStep_ACTION_REBUILD] > 0
	if len(totals) == 0 {
		totals = append(totals, "nothing to do")
	}
	fmt.Fprintf(p.out, "Plan: %s, %d unchanged\n", strings.Join(totals, ", "), counts[pb.ApplyStep_ACTION_UNCHANGED])
}

func (p *printer) warn(step *pb.ApplyStep) {
	for _, warning := range step.Warnings {
		fmt.Fprintln(p.log, "warning:", display.Printable(step.Subject+": "+warning))
	}
}

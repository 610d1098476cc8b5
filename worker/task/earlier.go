package task

import (
	"slices"

	"github.com/sluice-sql/sluice/internal/data/vector"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// A stream's rows that were shuffled before a replacement added columns go through one of
// Fragment.earlier. A step has the rows of only one form of the fragment.

// formFor returns the form that a queue's next row needs, or nil if any will do.
func (t *Task) formFor(q queue) *pb.Fragment {
	from, shuffled := q.(*senderQueue)
	if !shuffled {
		return t.fragment
	}
	read, columns := from.in.base.node, from.sender.Columns()
	if read.Table {
		return nil
	}
	if columns < len(read.Columns) {
		for _, form := range slices.Backward(t.fragment.Earlier) {
			if slices.ContainsFunc(form.Nodes, func(n *pb.Node) bool { return n.Id == read.Id && len(n.Columns) == columns }) {
				return form
			}
		}
	}
	return t.fragment
}

// admits reports whether a row that needs a form may join the step.
func (s *step) admits(form *pb.Fragment) bool {
	if s.form == nil {
		s.form = form
	}
	return form == nil || form == s.form
}

// takeForm makes the pipeline and the batches ready for the rows of this step.
func (t *Task) takeForm() error {
	form := t.merger.form
	if form == nil {
		form = t.fragment
	}
	if err := t.pipeline.Switch(form); err != nil {
		return err
	}
	for i, leaf := range t.pipeline.Leaves() {
		b := t.batches[i]
		if b != nil && len(b.Columns) > len(leaf.Columns) {
			t.batches[i] = &vector.Batch{Columns: b.Columns[:len(leaf.Columns)], Meta: b.Meta, Sel: b.Sel}
		}
	}
	return nil
}

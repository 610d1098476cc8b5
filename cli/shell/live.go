package shell

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"

	"github.com/sluice-sql/sluice/internal/data/display"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const (
	redrawEvery = 100 * time.Millisecond
	// frameLines are the heading, the status and the line that the cursor rests on.
	frameLines = 4
)

// liveTable shows a table's changes on a terminal with one line for each key, updated in
// place. It keeps only what fits the screen: the keys that changed last.
type liveTable struct {
	out  io.Writer
	size func() (width, height int)
	// record gets every change, for the spool.
	record printer

	mu      sync.Mutex
	grid    *grid
	rows    []*liveRow
	byKey   map[string]*liveRow
	changes int64
	hidden  bool
	// drawn counts the lines on the screen. next is the pending redraw, if there is one.
	drawn int
	next  *time.Timer
}

type liveRow struct {
	key string
	row *pb.Row
	// changed is the number of its last change.
	changed int64
}

func newLiveTable(out io.Writer, size func() (int, int), header *pb.QueryHeader, record printer) *liveTable {
	t := &liveTable{out: out, size: size, record: record, grid: newGrid(header), byKey: map[string]*liveRow{}}
	t.draw()
	return t
}

func (t *liveTable) print(rows []*pb.Row) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, row := range rows {
		key := display.KeyText(row, t.grid.header.GetKeyColumns())
		entry := t.byKey[key]
		if entry == nil {
			entry = &liveRow{key: key}
			t.rows, t.byKey[entry.key] = append(t.rows, entry), entry
		}
		t.changes++
		entry.row, entry.changed = row, t.changes
	}
	t.trim()
	if t.next == nil {
		t.next = time.AfterFunc(redrawEvery, t.redraw)
	}
	return t.record.print(rows)
}

// trim forgets the keys that changed longest ago, until the others fit.
func (t *liveTable) trim() {
	_, height := t.size()
	extra := len(t.rows) - max(1, height-frameLines)
	if extra <= 0 {
		return
	}
	byAge := slices.SortedFunc(slices.Values(t.rows), func(a, b *liveRow) int { return cmp.Compare(a.changed, b.changed) })
	for _, entry := range byAge[:extra] {
		delete(t.byKey, entry.key)
	}
	t.rows, t.hidden = slices.DeleteFunc(t.rows, func(entry *liveRow) bool { return t.byKey[entry.key] == nil }), true
}

func (t *liveTable) redraw() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.next != nil {
		t.next = nil
		t.draw()
	}
}

func (t *liveTable) draw() {
	t.trim()
	rows := make([][]string, len(t.rows))
	for i, entry := range t.rows {
		rows[i] = t.grid.cells(entry.row)
		t.grid.fit(rows[i])
	}
	lines := t.grid.heading()
	for _, cells := range rows {
		lines = append(lines, t.grid.line(cells))
	}
	status := "Changes: " + humanize.Comma(t.changes) + "."
	if t.hidden {
		status += " Only the keys that changed last are shown."
	}
	lines = append(lines, status)

	var screen strings.Builder
	if t.drawn > 0 {
		fmt.Fprintf(&screen, "\r\x1b[%dA", t.drawn) // up to the first line
	}
	width, _ := t.size()
	for _, line := range lines {
		screen.WriteString(runewidth.Truncate(line, width-1, "…") + "\x1b[K\n") // erase the rest of the line
	}
	t.drawn = len(lines)
	_, _ = io.WriteString(t.out, screen.String()+"\x1b[J") // and of the screen
}

func (t *liveTable) finish() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.next = nil
	t.draw()
	return t.record.finish()
}

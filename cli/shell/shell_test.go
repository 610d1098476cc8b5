package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hinshun/vt10x"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func text(s string) *pb.Value { return &pb.Value{Kind: &pb.Value_String_{String_: s}} }

func row(cells ...string) *pb.Row {
	r := &pb.Row{}
	for _, cell := range cells {
		r.Values = append(r.Values, text(cell))
	}
	return r
}

func deletion(key string) *pb.Row {
	return &pb.Row{Values: []*pb.Value{text(key), {}}, Tombstone: true}
}

var changes = &pb.QueryHeader{Push: true, Table: true, KeyColumns: []int32{0}, Columns: []*pb.Field{{Name: "K"}, {Name: "V"}}}

func TestFormats(t *testing.T) {
	rows := []*pb.Row{row("\x1b[2J\u009b", "=1+1"), row("-5", " @x,\"y\"\n"), row("日本\u202e", "-"), deletion("gone")}
	for format, want := range map[Format]string{
		JSON: `{"K":"\u001b[2J\u009b","V":"=1+1"}
{"K":"-5","V":" @x,\"y\"\n"}
{"K":"日本\u202e","V":"-"}
{"K":"gone","V":null,"_deleted":true}
`,
		CSV: `K,V,_deleted
'\x1b[2J\u009b,'=1+1,false
-5,"' @x,""y""
",false
'日本\u202e,'-,false
gone,,true
`,
		Table: ` K                │ V
──────────────────┼─────────────
 \x1b[2J\u009b    │ =1+1
 -5               │  @x,"y"\n
 日本\u202e       │ -
 gone             │ <deleted>
`,
	} {
		var out strings.Builder
		p := format.printer(&out, changes)
		if err := p.print(rows); err != nil {
			t.Fatal(err)
		}
		if out.String() != want {
			t.Errorf("%s:\n%s\nwant:\n%s", format, &out, want)
		}
	}
}

func TestALiveTableKeepsOneLineForEachKeyThatFits(t *testing.T) {
	const width, height = 40, 7
	screen := vt10x.New(vt10x.WithSize(width, height))
	_, _ = screen.Write([]byte("\x1b[20h")) // A line feed also returns, as a terminal's driver has it.
	var spooled strings.Builder
	table := newLiveTable(screen, func() (int, int) { return width, height }, changes, JSON.printer(&spooled, changes))
	for _, change := range []*pb.Row{row("a", "1"), row("b", strings.Repeat("x", 50)), row("c", "1"), row("a", "2"), deletion("c"), row("d", "1")} {
		if err := table.print([]*pb.Row{change}); err != nil {
			t.Fatal(err)
		}
		table.redraw()
	}
	if err := table.finish(); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(screen.String(), "\n")
	got := strings.Join(strings.Fields(strings.Join(slices.Delete(lines, 1, 2), " ")), " ")
	if want := "K │ V a │ 2 c │ <deleted> d │ 1 Changes: 6. Only the keys that changed…"; got != want {
		t.Errorf("the screen is\n%s", screen)
	}
	if n := strings.Count(spooled.String(), "\n"); n != 6 {
		t.Errorf("the spool has %d changes", n)
	}
}

func TestHistorySavesNoSecret(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	typed := []string{
		"SELECT 1\nFROM s;", "create sink\nconnector c with ('k'='hunter2');", "CRATE SOURCE CONNECTOR c WITH ('k'='hunter2'",
		"DEFINE x = 'hunter2';", "SET 'ssl.key.password'='hunter2';", "SET 'url'='https://me:hunter2@host';",
	}
	first, err := openHistory(path)
	for _, statement := range typed {
		if err == nil {
			_, err = first.Write(statement)
		}
	}
	if err != nil || first.Len() != len(typed) {
		t.Fatalf("this session recalls %d statements: %v", first.Len(), err)
	}
	next, _ := openHistory(path)
	if line, _ := next.GetLine(0); next.Len() != 1 || line != typed[0] {
		t.Errorf("the next session recalls %q", next.Dump())
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("the file's mode is %s", info.Mode())
	}
}

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/hinshun/vt10x"

	"github.com/sluice-sql/sluice/test/sluicetest"
)

const (
	ctrlC = "\x03"
	ctrlD = "\x04"
	up    = "\x1b[A"
	// ready matches a screen that ends in an empty prompt.
	ready = `\nsluice>$`
)

// terminal is the binary on a pseudo-terminal, whose screen an emulator keeps.
type terminal struct {
	t        *testing.T
	cmd      *exec.Cmd
	keyboard *os.File
	screen   vt10x.Terminal
}

func openTerminal(t *testing.T, home string, args ...string) *terminal {
	const width, height = 100, 16
	term := &terminal{t: t, cmd: exec.CommandContext(t.Context(), sluicetest.Binary(t), args...), screen: vt10x.New(vt10x.WithSize(width, height))}
	term.cmd.Env = append(os.Environ(), "TERM=xterm", "HOME="+home, "INPUTRC="+os.DevNull)
	var err error
	if term.keyboard, err = pty.StartWithSize(term.cmd, &pty.Winsize{Cols: width, Rows: height}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = term.cmd.Wait(), term.keyboard.Close() })
	go func() {
		for output := bufio.NewReader(term.keyboard); ; {
			r, _, err := output.ReadRune()
			if err != nil {
				return
			}
			_, _ = term.screen.Write([]byte(string(r)))
		}
	}()
	return term
}

var trailingSpace = regexp.MustCompile(` +\n`)

// press types keys, waits until the screen matches a pattern, and returns the screen.
func (term *terminal) press(keys, pattern string) (screen string) {
	term.t.Helper()
	if _, err := term.keyboard.WriteString(keys); err != nil {
		term.t.Fatal(err)
	}
	sluicetest.Eventually(term.t, func() error {
		screen = strings.TrimRight(trailingSpace.ReplaceAllString(term.screen.String(), "\n"), " \n")
		if !regexp.MustCompile("(?s)" + pattern).MatchString(screen) {
			return fmt.Errorf("after %q, the screen does not match %q:\n%s", keys, pattern, screen)
		}
		return nil
	})
	return screen
}

func (term *terminal) leave(keys string) {
	term.t.Helper()
	term.press(keys, "")
	if err := term.cmd.Wait(); err != nil {
		term.t.Errorf("the shell ends with %v", err)
	}
}

func TestTheShellOnATerminal(t *testing.T) {
	server, home := sluicetest.Start(t), t.TempDir()
	c := sluicetest.Connect(t, server.Address)
	sluicetest.Exec(t, c, `CREATE TABLE stock (item STRING PRIMARY KEY, quantity INT) WITH (KAFKA_TOPIC = 'stock', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
		INSERT INTO stock VALUES ('lamp', 1); INSERT INTO stock VALUES (?, 2);`, "é\x1b[2J")
	term := openTerminal(t, home, "sql", "--server", server.Address)
	term.press("", ready)

	// The help fills the screen, so what follows is edited on its last lines.
	term.press("help\r", `or exit leaves\.`+ready)
	term.press("SET 'auto.offset.reset' = 'earliest';\r", `'earliest'`+ready)
	term.press("sel\t", `sluice> select$`)
	term.press(" item, quan\t", `select item, quantity$`)
	term.press("\rfrom sto\t", `from stock$`)
	term.press("\remit changes;", `'earliest'\nsluice> select item, quantity\n +from stock\n +emit changes;$`)

	term.press("\r", `lamp +│ +1\n é\\x1b\[2J +│ +2\nChanges`)
	sluicetest.Exec(t, c, "INSERT INTO stock VALUES ('lamp', 5);")
	term.press("", `─\n lamp +│ +5\n é`)
	sluicetest.Exec(t, c, "DELETE FROM stock WHERE item = 'lamp';")
	if screen := term.press("", `─\n lamp +│ +<deleted>\n é`); strings.Count(screen, "lamp") != 1 {
		t.Errorf("the row was not updated in place:\n%s", screen)
	}
	term.press(ctrlC, `Stopped\.`+ready)

	// Up recalls the statement, and then moves within it.
	term.press(up, `emit changes;$`)
	term.press(up+"x", `from stockx\n +emit changes;$`)
	term.press("\r", `error: line 2:6: .*\n +\^{6}\nhint: did you mean STOCK\?`+ready)
	term.press("'never closed;\r", `never closed;$`)
	term.press(ctrlC, ready)
	term.press("CREATE SINK CONNECTOR c WITH ('key' = 'hunter2');\r", `hunter2'\);\nerror: .*`+ready)
	term.press("DESCRIBE stock;\r", `QUANTITY.*`+ready)
	term.leave(ctrlD)

	if saved, err := os.ReadFile(filepath.Join(home, ".sluice_history")); err != nil || strings.Contains(string(saved), "hunter2") {
		t.Errorf("the history is %s, %v", saved, err)
	}
	term = openTerminal(t, home, "sql", "--server", server.Address)
	term.press("", ready)
	term.press(up, `sluice> DESCRIBE stock;$`)
	term.press("\r", `QUANTITY.*`+ready)
	term.leave("exit\r")
}

func TestTheDemoOpensTheShellOnATerminal(t *testing.T) {
	term := openTerminal(t, t.TempDir(), "demo")
	screen := term.press("", `\(10 rows\).*`+ready)
	suggested := regexp.MustCompile(`EXPLAIN \w+;`).FindString(screen)
	term.press(suggested+"\r", `RUNNING.*`+ready)
	term.press("SELECT * FROM revenue EMIT CHANGES;\r", `TOTAL\n.*\d\.\d\d\nChanges`)
	term.press(ctrlC, `Stopped\.`+ready)
	term.leave(ctrlD)
}

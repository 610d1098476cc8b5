package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/reeflective/readline"
	"github.com/reeflective/readline/inputrc"

	"github.com/sluice-sql/sluice/internal/data/display"
	"github.com/sluice-sql/sluice/plan/complete"
	"github.com/sluice-sql/sluice/plan/syntax"
)

const help = `A statement ends with a semicolon, and may span lines.

  SHOW STREAMS;  SHOW TABLES;  SHOW QUERIES;  SHOW TOPICS;  SHOW FUNCTIONS;
  DESCRIBE name;                          its columns
  SELECT ... FROM name;                   the rows that it has now
  SELECT ... FROM name EMIT CHANGES;      follow it until Ctrl-C
  SET 'auto.offset.reset' = 'earliest';   follow from the start of its topic
  PRINT 'topic' FROM BEGINNING;           a topic's records
  RUN SCRIPT 'file';                      run a file's statements
  SPOOL 'file';  SPOOL OFF;               copy this session to a file

  Tab completes a name, Up recalls a statement, and Ctrl-R searches for one.
  Ctrl-C stops a query or drops what you have typed. Ctrl-D or exit leaves.`

const prompt = "sluice> "

// shellCommand returns the command, if the text is one that the shell itself runs.
func shellCommand(text string) string {
	switch word := strings.ToLower(strings.Trim(text, "; \t\n")); word {
	case "exit", "quit", "help", "clear":
		return word
	default:
		return ""
	}
}

// Interact reads statements from the process's terminal until the user leaves. It saves
// them in the file at historyPath, unless that is empty. A failed statement is not an error.
func (s *Shell) Interact(ctx context.Context, historyPath string) error {
	// Between statements too, Ctrl-C must not end the process.
	ignored := make(chan os.Signal, 1)
	signal.Notify(ignored, os.Interrupt)
	defer signal.Stop(ignored)

	history, err := openHistory(historyPath)
	if err != nil {
		fmt.Fprintln(s.log, "warning: the history will not be saved:", err)
	}
	editor := s.newEditor(history)
	for ctx.Err() == nil {
		editor.Completer = s.completer(ctx)
		editor.Line().Set()
		text, err := editor.Readline()
		switch word := shellCommand(text); {
		case errors.Is(err, readline.ErrInterrupt):
		case errors.Is(err, io.EOF), word == "exit", word == "quit":
			return nil
		case err != nil:
			return err
		case word == "help":
			fmt.Fprintln(s.out, help)
		case word == "clear":
			fmt.Print("\x1b[H\x1b[2J")
		default:
			s.runTyped(ctx, text)
		}
	}
	return ctx.Err()
}

func (s *Shell) newEditor(history readline.History) *readline.Shell {
	editor := readline.NewShell(inputrc.WithApp("sluice"))
	editor.Prompt.Primary(func() string { return s.makeRoom(string(*editor.Line())) + prompt })
	editor.Prompt.Secondary(func() string { return "" })
	editor.History.Add("history", history)
	editor.AcceptMultiline = func(line []rune) bool {
		return shellCommand(string(line)) != "" || syntax.Split(string(line)).Complete()
	}
	for name, value := range map[string]bool{
		"enable-bracketed-paste": true, "completion-ignore-case": true, "menu-complete-display-prefix": true, "multiline-column": false,
		// Not every terminal answers, and the editor would wait for it.
		"cursor-position-probe": false,
		// With these, a byte above ASCII is read as text, not as Alt and a key.
		"convert-meta": false, "input-meta": true, "output-meta": true,
	} {
		_ = editor.Config.Set(name, value)
	}
	byLine := map[string]string{"previous-history": "up-line-or-history", "next-history": "down-line-or-history"}
	for _, keymap := range editor.Config.Binds {
		for keys, bind := range keymap {
			if action, ok := byLine[bind.Action]; ok {
				keymap[keys] = inputrc.Bind{Action: action}
			}
		}
	}
	return editor
}

// makeRoom returns what scrolls the screen, if need be, so that the text and one more line fit
// below the cursor. The editor draws wrongly without that line, unless it probes the terminal.
func (s *Shell) makeRoom(text string) string {
	width, height := s.screenSize()
	rows := 0
	for line := range strings.SplitSeq(text, "\n") {
		rows += 1 + (len(prompt)+runewidth.StringWidth(line))/width
	}
	rows = min(rows, height-1)
	// A vertical tab moves down as a line feed does, but the editor does not count it as a line.
	return strings.Repeat("\v", rows) + fmt.Sprintf("\x1b[%dA", rows)
}

// completer asks the server at most once, so it serves one statement.
func (s *Shell) completer(ctx context.Context) func([]rune, int) readline.Completions {
	var known *complete.Vocabulary
	return func(line []rune, cursor int) readline.Completions {
		if known == nil {
			known = s.loadVocabulary(ctx)
		}
		prefix, words := known.Complete(string(line[:cursor]), string(line[cursor:]))
		completions := readline.CompleteValues(words...)
		completions.PREFIX = prefix
		return completions
	}
}

// loadVocabulary leaves out what the server does not tell in time.
func (s *Shell) loadVocabulary(ctx context.Context) *complete.Vocabulary {
	const timeout = 2 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	results, _ := s.client.Exec(ctx, complete.Statements)
	return complete.New(results, "CLEAR", "EXIT", "HELP", "RUN", "SPOOL")
}

// runTyped runs what the user entered until it ends or they press Ctrl-C, and prints its error.
func (s *Shell) runTyped(ctx context.Context, text string) {
	if !mayHoldSecret.MatchString(text) {
		fmt.Fprintln(&s.spool, prompt+display.Printable(text))
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	switch err := s.Run(ctx, text); {
	case err == nil:
	case ctx.Err() != nil:
		fmt.Fprintln(s.log, "\rStopped.")
	default:
		fmt.Fprintln(s.log, "error:", display.Printable(err.Error()))
	}
}

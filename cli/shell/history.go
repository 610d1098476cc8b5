package shell

import (
	"os"
	"regexp"

	"github.com/reeflective/readline"

	"github.com/sluice-sql/sluice/plan/syntax"
)

var mayHoldSecret = regexp.MustCompile("(?i)" + syntax.SecretPattern)

// history recalls every statement of this session, and saves those that cannot hold a secret.
type history struct {
	readline.History
	saved readline.History
}

// openHistory saves nothing if path is empty. Its history works even with an error.
func openHistory(path string) (*history, error) {
	h := &history{History: readline.NewInMemoryHistory(), saved: readline.NewInMemoryHistory()}
	if path == "" {
		return h, nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return h, err
	}
	defer file.Close()
	saved, err := readline.NewHistoryFromFile(path)
	if err != nil {
		return h, err
	}
	for i := range saved.Len() {
		if line, err := saved.GetLine(i); err == nil {
			_, _ = h.History.Write(line)
		}
	}
	h.saved = saved
	return h, nil
}

func (h *history) Write(line string) (int, error) {
	size, err := h.History.Write(line)
	if !mayHoldSecret.MatchString(line) {
		_, err = h.saved.Write(line)
	}
	return size, err
}

package shell

import (
	"os"
	"regexp"

	"github.com/reeflective/readline"
)

// mayHoldSecret says yes when in doubt, and does not rely on the text being valid SQL.
// Any variable may later be used in a connector's settings.
var mayHoldSecret = regexp.MustCompile(`(?is)\bconnector|\bdefine\b|passw|pwd|secret|token|credential|jaas|sasl|keystore|` +
	`user\.info|(api|access|private)\W?_?key|://[^/\s]*:[^/\s]*@`)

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

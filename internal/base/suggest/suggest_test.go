package suggest

import "testing"

func TestNearest(t *testing.T) {
	candidates := []string{"ORDERS", "ORDER_ID", "SELECT", "ID", "AT", "commit.interval.ms"}
	for word, want := range map[string]string{
		"orders":            "ORDERS",
		"ODRERS":            "ORDERS",
		"ORDERID":           "ORDER_ID",
		"selct":             "SELECT",
		"commit.intervalms": "commit.interval.ms",
		"IT":                "AT",
		"X":                 "",
		"CUSTOMERS":         "",
		"":                  "",
	} {
		if got := Nearest(word, candidates); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}

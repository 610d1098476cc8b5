package complete

import (
	"strings"
	"testing"
)

func TestCompletion(t *testing.T) {
	v := &Vocabulary{
		columns:   map[string][]string{"ORDERS": {"ORDER_ID", "PRICE"}, "PEOPLE": {"PRIZE", "`pretty`"}, "`Odd`": {"`a\x1b`"}},
		functions: []string{"UCASE", "UNIX_DATE"}, queries: []string{"CSAS_X_0"},
	}
	for typed, want := range map[string]string{
		"sel|":                          "select",
		"SHOW T|":                       "TABLES TOPICS TYPES",
		"SELECT * FROM O|":              "ORDERS",
		"select * from `o|":             "`Odd`",
		"SELECT UC|":                    "UCASE",
		"SELECT UCASE(PRI| FROM orders": "PRICE PRIMARY PRINT",
		"SELECT PRIZ|":                  "PRIZE",
		"SELECT p.| FROM orders JOIN people AS p": "PRIZE `pretty`",
		"SELECT `Odd`.| FROM `Odd`":               "",
		"TERMINATE C|":                            "CSAS_X_0",
		"DESCRIBE FUNCTION U|":                    "UCASE UNIX_DATE",
	} {
		before, after, _ := strings.Cut(typed, "|")
		if _, words := v.Complete(before, after); strings.Join(words, " ") != want {
			t.Errorf("%s gives %q, want %q", typed, words, want)
		}
	}
}

// Package complete finds the words that may stand at a cursor in SQL, for the shell and the console.
// It does no I/O: the caller runs [Statements] and gives their results to [New].
package complete

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-sql/sluice/internal/data/display"
	"github.com/sluice-sql/sluice/plan/syntax"
	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// Statements lists what a server knows that can be completed.
const Statements = "SHOW FUNCTIONS; SHOW STREAMS; SHOW TABLES; SHOW QUERIES; SHOW VIEWS;"

// Vocabulary is what can be completed. Names are spelled as in SQL.
type Vocabulary struct {
	// columns has an entry for each stream, table and view.
	columns                      map[string][]string
	functions, queries, commands []string
}

// New takes the results of Statements, and the commands that only the caller's own tool has.
// With no results, keywords can still be completed.
func New(results []*pb.StatementResult, commands ...string) *Vocabulary {
	v := &Vocabulary{columns: map[string][]string{}, commands: commands}
	for _, result := range results {
		for _, function := range result.GetFunctions().GetFunctions() {
			name := function.GetName()
			if function.GetDefinition() != nil { // A built-in function may be named by a keyword, which it needs no quotes for.
				name = syntax.QuoteName(name)
			}
			v.functions = append(v.functions, name)
		}
		for _, query := range result.GetQueries().GetQueries() {
			v.queries = append(v.queries, syntax.QuoteName(query.GetId()))
		}
		for _, description := range result.GetSources().GetSources() {
			v.addSource(description.GetSource())
		}
		for _, description := range result.GetViews().GetViews() {
			v.addSource(&pb.Source{Name: description.GetView().GetName(), Columns: description.GetColumns()})
		}
	}
	return v
}

func (v *Vocabulary) addSource(source *pb.Source) {
	columns := []string{"ROWTIME"}
	if source.GetTopic().GetWindow() != nil {
		columns = append(columns, "WINDOWSTART", "WINDOWEND")
	}
	for _, column := range source.GetColumns() {
		columns = append(columns, syntax.QuoteName(column.GetName()))
	}
	v.columns[syntax.QuoteName(source.GetName())] = columns
}

const firstKeywords = "ALTER ASSERT CANCEL CREATE DEFINE DELETE DESCRIBE DROP EXPLAIN INSERT LIST PAUSE PRINT " +
	"REBUILD RESUME SELECT SET SHOW TERMINATE UNDEFINE UNSET"

// nextKeywords lists what may come after the keywords that allow few words.
var nextKeywords = map[string]string{
	"SHOW":   "ALL CONNECTOR CONNECTORS FUNCTIONS PROPERTIES QUERIES SINK SOURCE STREAMS TABLES TOPICS TYPES VARIABLES VIEWS",
	"CREATE": "AGGREGATE FUNCTION OR SINK SOURCE STREAM TABLE TYPE VIEW",
	"DROP":   "CONNECTOR FUNCTION STREAM TABLE TYPE VIEW",
	"EMIT":   "CHANGES FINAL",
	"WINDOW": "HOPPING SESSION TUMBLING",
}

const namePattern = "(?:`[^`]*`|\\w+)"

var (
	anyName = regexp.MustCompile(namePattern)
	// atCursor gives the previous word, the qualifier and the start of the name that is being typed.
	atCursor = regexp.MustCompile(`(?:(\w+)\s+|(` + namePattern + ")\\.)?(`[^`\\s]*|\\w*)$")
)

// Complete returns the start of the word before the cursor, and the words that it may become.
func (v *Vocabulary) Complete(before, after string) (prefix string, words []string) {
	match := atCursor.FindStringSubmatch(before)
	previous, qualifier, prefix := strings.ToUpper(match[1]), match[2], match[3]
	var candidates []string
	switch {
	case qualifier != "":
		candidates = v.columnsIn(before+after, foldName(qualifier))
	case slices.Contains([]string{"FROM", "JOIN", "INTO", "DESCRIBE", "STREAM", "TABLE", "VIEW"}, previous):
		for source := range v.columns {
			candidates = append(candidates, source)
		}
		if previous == "DESCRIBE" {
			candidates = append(candidates, "STREAMS", "TABLES", "FUNCTION", "CONNECTOR")
		}
	case previous == "FUNCTION":
		candidates = v.functions
	case slices.Contains([]string{"TERMINATE", "PAUSE", "RESUME", "REBUILD"}, previous):
		candidates = append([]string{"ALL"}, v.queries...)
	case previous == "EXPLAIN":
		candidates = append([]string{"SELECT", "CREATE", "INSERT"}, v.queries...)
	case nextKeywords[previous] != "":
		candidates = strings.Fields(nextKeywords[previous])
	case strings.TrimSpace(strings.TrimSuffix(before, prefix)) == "":
		candidates = append(strings.Fields(firstKeywords), v.commands...)
	default:
		candidates = slices.Concat(syntax.Keywords(), v.functions, v.columnsIn(before+after, ""))
	}
	for _, word := range candidates {
		if strings.HasPrefix(strings.ToUpper(word), strings.ToUpper(prefix)) && display.Escape(word, "") == word {
			words = append(words, matchCase(prefix, word))
		}
	}
	slices.Sort(words)
	return prefix, slices.Compact(words)
}

// columnsIn returns the columns of the source that has this name or alias in the text. With
// none such, it returns those of every source in the text, or else those of every source.
func (v *Vocabulary) columnsIn(text, qualifier string) (columns []string) {
	var names []string
	for _, name := range anyName.FindAllString(text, -1) {
		if name = foldName(name); name != "AS" {
			names = append(names, name)
		}
	}
	for i, name := range names {
		own, isSource := v.columns[name]
		if isSource && (name == qualifier || i+1 < len(names) && names[i+1] == qualifier) {
			return own
		}
		columns = append(columns, own...)
	}
	if columns == nil {
		for _, own := range v.columns {
			columns = append(columns, own...)
		}
	}
	return columns
}

func foldName(spelling string) string {
	if name, err := syntax.ParseName(spelling); err == nil {
		return syntax.QuoteName(name)
	}
	return strings.ToUpper(spelling)
}

// matchCase lower-cases a completion if the user types in lower case and SQL ignores its case.
func matchCase(typed, word string) string {
	if typed != strings.ToUpper(typed) && !strings.HasPrefix(word, "`") {
		return strings.ToLower(word)
	}
	return word
}

package syntax

// foreignForms are constructs of other databases, each with what to write in its place. Their first word could otherwise be taken for a name.
var foreignForms = []struct {
	words      []string
	name, hint string
}{
	{[]string{"EXCEPT", "SELECT"}, "EXCEPT", "write SELECT DISTINCT ... WHERE NOT EXISTS (SELECT ...)"},
	{[]string{"EXCEPT", "ALL"}, "EXCEPT", "write SELECT ... WHERE NOT EXISTS (SELECT ...)"},
	{[]string{"INTERSECT", "SELECT"}, "INTERSECT", "write SELECT DISTINCT ... WHERE EXISTS (SELECT ...)"},
	{[]string{"INTERSECT", "ALL"}, "INTERSECT", "write SELECT ... WHERE EXISTS (SELECT ...)"},
	{[]string{"DISTINCT", "ON"}, "DISTINCT ON", "write QUALIFY ROW_NUMBER() OVER (PARTITION BY ... ORDER BY ...) = 1"},
	{[]string{"FOR", "SYSTEM_TIME", "AS"}, "FOR SYSTEM_TIME", "remove it: each event of a stream meets a table's row as of its own time"},
	{[]string{"TABLE", "("}, "a table function in FROM", "for windows, write WINDOW TUMBLING (SIZE 1 HOUR), HOPPING or SESSION after FROM, and select WINDOWSTART"},
}

// refuseForeign fails if such a construct comes next.
func (p *parser) refuseForeign() {
	for _, form := range foreignForms {
		found := true
		for i, word := range form.words {
			found = found && p.peek(i).is(word)
		}
		if found {
			p.fail(p.peek(0), "%s is not part of this SQL", form.name).suggest("%s", form.hint)
		}
	}
}

package syntax

import "errors"

// SecretPattern matches, ignoring case, text that no history may save. It says yes when in doubt, and does not rely on
// the text being valid SQL. Any variable may later be used in a connector's settings. Go and JavaScript read it alike.
const SecretPattern = `\bconnector|\bdefine\b|passw|pwd|secret|token|credential|jaas|sasl|keystore|` +
	`user\.info|(api|access|private)\W?_?key|://[^/\s]*:[^/\s]*@`

// settingsStart returns where a connector's settings begin in a statement, or -1 if it has none.
// It goes by tokens alone, so that it also finds them in a statement that does not parse.
func (r Range) settingsStart() int {
	if r.source == nil {
		return -1
	}
	l, connector := newLexer(r), false
	for t := l.next(); t.kind != endToken; t = l.next() {
		switch {
		case t.is("CONNECTOR"):
			connector = true
		case connector && (t.is("WITH") || t.is("(")):
			return t.End
		}
	}
	return -1
}

// PublicText is SourceText without a connector's settings, which may be secret.
func (r Range) PublicText() string {
	if start := r.settingsStart(); start >= 0 {
		return (*r.source)[r.Start:start] + " ..."
	}
	return r.SourceText()
}

// hideSettings rewords a mistake inside a connector's settings so that it quotes none of them.
func (r Range) hideSettings(err error) error {
	mistake, ok := errors.AsType[*Error](err)
	if start := r.settingsStart(); !ok || start < 0 || mistake.Range.Start < start {
		return err
	}
	return Errorf(mistake.Range, "the connector's settings are malformed here").Suggest("write WITH ('name' = 'value', ...)")
}

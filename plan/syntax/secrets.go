package syntax

import "errors"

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

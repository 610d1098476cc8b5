package syntax

import "fmt"

const weekMillis = 7 * 86_400_000

// ParseWindowLength parses the size of a window, such as "5 MINUTES" or "1 MONTH".
func ParseWindowLength(text string) (*Duration, error) {
	return parseAll(wholeText(text), nil, (*parser).windowLength)
}

func (p *parser) window(start Node) *Window {
	if p.peek(0).isName() && !p.peek(1).is("(") {
		p.advance() // a window's name means nothing
	}
	w := &Window{Kind: WindowKind(p.choose("TUMBLING", "HOPPING", "SESSION"))}
	p.expect("(")
	if w.Kind == Session {
		w.Size = p.duration()
	} else {
		p.expect("SIZE")
		w.Size = p.windowLength()
	}
	if w.Kind == Hopping {
		p.expect(",", "ADVANCE", "BY")
		w.Advance = p.windowLength()
	}
	p.timeZone(w)
	if p.accept(",", "RETENTION") {
		w.Retention = p.duration()
	}
	p.timeZone(w)
	if p.accept(",") {
		p.expect("GRACE", "PERIOD")
		w.Grace = p.duration()
	}
	p.timeZone(w)
	if p.at(",", "RETENTION") {
		p.fail(p.peek(1), "RETENTION must come before GRACE PERIOD")
	}
	p.expect(")")
	w.Range = p.since(start)
	return w
}

// timeZone reads the option, which may stand anywhere among the others.
func (p *parser) timeZone(w *Window) {
	if w.TimeZone == nil && p.accept(",", "TIME") {
		p.expect("ZONE")
		w.TimeZone = p.stringLiteral("a time zone")
	}
}

// windowLength reads a duration that may also count weeks, months, quarters or years.
func (p *parser) windowLength() *Duration {
	start := p.peek(0)
	var sum intervalSum
	var err error
	switch unit := CalendarUnit(p.peek(1).text); {
	case p.at("INTERVAL"):
		err = p.intervalText(&sum)
	case p.peek(1).kind == wordToken && (unit == "WEEK" || unit == "MONTH" || unit == "QUARTER" || unit == "YEAR"):
		err = sum.add("", p.count("a length of time").Text, unit)
		p.advance()
	default:
		return p.duration()
	}
	e := p.intervalOf(start, &sum, err)
	if e.Months < 0 || e.Millis < 0 || e.Months > 0 && e.Millis > 0 {
		p.fail(e, "a window's length is a positive number of one unit")
	}
	return &Duration{Range: e.Range, Millis: e.Millis, Months: e.Months, Weeks: sum.weeks && e.Millis > 0 && e.Millis%weekMillis == 0}
}

// formatLength is FormatDuration for what windowLength reads.
func formatLength(d *Duration) string {
	switch {
	case d.Months > 0:
		return FormatMonths(d.Months)
	case d.Weeks && d.Millis == weekMillis:
		return "1 WEEK"
	case d.Weeks:
		return fmt.Sprint(d.Millis/weekMillis, " WEEKS")
	}
	return FormatDuration(d.Millis)
}

// FormatWindowLength writes a window's size or advance, which is in months unless they are zero.
func FormatWindowLength(months, millis int64) string {
	return formatLength(&Duration{Months: months, Millis: millis})
}

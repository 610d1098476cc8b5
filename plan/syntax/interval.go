package syntax

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Interval is "INTERVAL '10' MINUTE" or "INTERVAL '1 month 2 days'". Months differ in length, so they are kept apart.
type Interval struct {
	Range
	Months, Millis int64
}

func (*Interval) expr() {}

// The longest lengths of time. The margin lets later stages add a few of them to a timestamp without overflow.
const (
	mostMillis = math.MaxInt64 / 8
	mostMonths = mostMillis / (31 * 86_400_000)
)

// intervalUnit is a number of months or of milliseconds. Its first name is the one in the standard, or else the usual one.
type intervalUnit struct {
	names          []string
	months, millis int64
}

// intervalUnits go from the largest to the smallest.
var intervalUnits = []intervalUnit{
	{names: []string{"YEAR", "YR", "Y"}, months: 12},
	{names: []string{"QUARTER"}, months: 3},
	{names: []string{"MONTH", "MON"}, months: 1},
	{names: []string{"WEEK", "W"}, millis: weekMillis},
	{names: []string{"DAY", "D"}, millis: 86_400_000},
	{names: []string{"HOUR", "HR", "H"}, millis: 3_600_000},
	{names: []string{"MINUTE", "MIN", "M"}, millis: 60_000},
	{names: []string{"SECOND", "SEC", "S"}, millis: 1000},
	{names: []string{"MILLISECOND", "MSEC", "MS"}, millis: 1},
}

// CalendarUnit returns the singular name of a unit from MILLISECOND to YEAR, which is
// given in the singular or the plural and in upper case. It returns "" for any other word.
func CalendarUnit(word string) string {
	for _, unit := range intervalUnits {
		if word == unit.names[0] || word == unit.names[0]+"S" {
			return unit.names[0]
		}
	}
	return ""
}

// intervalUnitOf also knows the abbreviations, which stand only inside quotes.
func intervalUnitOf(word string) (intervalUnit, bool) {
	for _, singular := range []string{word, strings.TrimSuffix(word, "S")} {
		for _, unit := range intervalUnits {
			if slices.Contains(unit.names, singular) {
				return unit, true
			}
		}
	}
	return intervalUnit{}, false
}

// calendarUnit reads a unit, or returns "".
func (p *parser) calendarUnit() string {
	if t := p.peek(0); t.kind != wordToken || CalendarUnit(t.text) == "" {
		return ""
	}
	return CalendarUnit(p.advance().text)
}

// atInterval tells the keyword from a column of that name.
func (p *parser) atInterval() bool {
	return p.at("INTERVAL") && (p.peek(1).kind == stringToken || p.peek(1).kind == numberToken)
}

func (p *parser) interval() *Interval {
	start := p.peek(0)
	var sum intervalSum
	return p.intervalOf(start, &sum, p.intervalText(&sum))
}

// intervalText reads an INTERVAL and adds it to sum.
func (p *parser) intervalText(sum *intervalSum) error {
	p.expect("INTERVAL")
	if !p.peek(0).isQuantity() {
		p.expected("a length of time in single quotes")
	}
	text := strings.TrimSpace(p.advance().text)
	// After text with units of its own, a word such as DAY is an alias.
	if strings.ContainsFunc(text, unicode.IsLetter) {
		return sum.addTerms(text)
	}
	first := p.calendarUnit()
	if first == "" {
		return sum.addTerms(text)
	}
	if p.at("(") { // a precision, as in DAY(3), limits nothing
		parenthesized(p, func() Node { return p.count("a precision") })
	}
	last := first
	if p.accept("TO") {
		last = CalendarUnit(p.choose("MONTH", "HOUR", "MINUTE", "SECOND"))
	}
	return sum.addFields(text, first, last)
}

// intervalOf ends an interval that was read into sum, with or without an error.
func (p *parser) intervalOf(start Node, sum *intervalSum, err error) *Interval {
	e := &Interval{Range: p.since(start)}
	if err == nil {
		e.Months, e.Millis, err = sum.whole()
	}
	if err != nil {
		p.fail(e, "%s", err).suggest("write, for example, INTERVAL '10' MINUTE or INTERVAL '1 hour 30 minutes'")
	}
	return e
}

func (t *token) isQuantity() bool { return t.kind == stringToken || t.kind == numberToken }

// intervalSum adds up the parts of an interval without rounding.
type intervalSum struct {
	months, millis big.Rat
	// weeks says that a part was written in weeks.
	weeks bool
}

const quantityPattern = `\d{1,30}(?:\.\d{0,30})?|\.\d{1,30}`

var (
	quantity     = regexp.MustCompile(`^(?:` + quantityPattern + `)$`)
	intervalTerm = regexp.MustCompile(`^([+-]?)\s*(?:(\d+:[\d:.]+)|(` + quantityPattern + `)\s*([A-Z]+))[\s,]*`)
)

var errNotAnInterval = errors.New("this is not a length of time")

// addTerms adds text such as "1 DAY -2 HOURS" or "3 DAYS 04:05:06".
func (s *intervalSum) addTerms(text string) error {
	for text = strings.ToUpper(strings.TrimSpace(text)); ; {
		term := intervalTerm.FindStringSubmatch(text)
		if term == nil {
			return errNotAnInterval
		}
		var err error
		switch sign, clock := term[1], term[2]; strings.Count(clock, ":") {
		case 0:
			err = s.add(sign, term[3], term[4])
		case 1:
			err = s.addFields(sign+clock, "HOUR", "MINUTE")
		default:
			err = s.addFields(sign+clock, "HOUR", "SECOND")
		}
		if text = text[len(term[0]):]; err != nil || text == "" {
			return err
		}
	}
}

// addFields adds the standard's form, which has a number for each unit from first to last, such as "1 02:30" for DAY TO MINUTE.
func (s *intervalSum) addFields(text, first, last string) error {
	units := []string{first}
	for _, run := range [][]string{{"YEAR", "MONTH"}, {"DAY", "HOUR", "MINUTE", "SECOND"}} {
		if from, to := slices.Index(run, first), slices.Index(run, last); from >= 0 && from < to {
			units = run[from : to+1]
		}
	}
	sign := ""
	if strings.HasPrefix(text, "-") || strings.HasPrefix(text, "+") {
		sign, text = text[:1], text[1:]
	}
	fields := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || r == ':' || r == '-' })
	if len(fields) != len(units) || units[len(units)-1] != last || strings.Count(text, "-") > 0 && first != "YEAR" {
		return errNotAnInterval
	}
	for i, field := range fields {
		// PostgreSQL would cut such a fraction off, and others round it.
		if strings.Contains(field, ".") && units[i] != "SECOND" {
			return fmt.Errorf("%s takes a whole number here", units[i])
		}
		if err := s.add(sign, field, units[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *intervalSum) add(sign, number, word string) error {
	unit, ok := intervalUnitOf(word)
	if !ok {
		return fmt.Errorf("%s is not a unit from MILLISECOND to YEAR", word)
	}
	if !quantity.MatchString(number) {
		return errNotAnInterval
	}
	s.weeks = s.weeks || unit.millis == weekMillis
	n, _ := new(big.Rat).SetString(sign + number)
	s.months.Add(&s.months, new(big.Rat).Mul(n, big.NewRat(unit.months, 1)))
	s.millis.Add(&s.millis, new(big.Rat).Mul(n, big.NewRat(unit.millis, 1)))
	return nil
}

func (s *intervalSum) whole() (months, millis int64, err error) {
	switch {
	case !s.months.IsInt() || !s.millis.IsInt():
		return 0, 0, errors.New("an interval is a whole number of months and of milliseconds")
	case s.months.Num().CmpAbs(big.NewInt(mostMonths)) > 0 || s.millis.Num().CmpAbs(big.NewInt(mostMillis)) > 0:
		return 0, 0, errors.New("this length of time is too long")
	}
	return s.months.Num().Int64(), s.millis.Num().Int64(), nil
}

// FormatMonths writes a number of months, as years if it can.
func FormatMonths(months int64) string {
	count, unit := months, "MONTH"
	if months%12 == 0 {
		count, unit = months/12, "YEAR"
	}
	if count != 1 {
		unit += "S"
	}
	return fmt.Sprint(count, " ", unit)
}

func (w *writer) interval(e *Interval) {
	var terms []string
	if e.Months != 0 {
		terms = append(terms, FormatMonths(e.Months))
	}
	if e.Millis != 0 || e.Months == 0 {
		terms = append(terms, FormatDuration(e.Millis))
	}
	w.write("INTERVAL ", QuoteString(strings.Join(terms, " ")))
}

// intervalDuration reads an INTERVAL where a fixed length of time is needed.
func (p *parser) intervalDuration() *Duration {
	e := p.interval()
	if e.Months != 0 {
		p.fail(e, "months and years have no fixed length").suggest("count days instead")
	} else if e.Millis < 0 {
		p.fail(e, "this length of time must not be negative")
	}
	return &Duration{Range: e.Range, Millis: e.Millis}
}

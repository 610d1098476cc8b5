package javatime

// names holds the full English names of a field's values, from the lowest one on.
var names = [fieldCount][]string{
	era:     {"Before Christ", "Anno Domini"},
	quarter: {"1st quarter", "2nd quarter", "3rd quarter", "4th quarter"},
	month: {
		"January", "February", "March", "April", "May", "June",
		"July", "August", "September", "October", "November", "December",
	},
	dayOfWeek: {"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"},
	halfDay:   {"AM", "PM"},
}

// The styles of a name, by its number of letters.
const (
	styleShort  = 3
	styleFull   = 4
	styleNarrow = 5
)

// nameOf returns the name of a field's i-th value.
func nameOf(f field, i, style int) string {
	full := names[f][i]
	switch {
	case style == styleFull || f == halfDay:
		return full
	case style == styleNarrow:
		return full[:1]
	case f == era:
		return [...]string{"BC", "AD"}[i]
	case f == quarter:
		return [...]string{"Q1", "Q2", "Q3", "Q4"}[i]
	default:
		return full[:3]
	}
}

const maxYear = 200_000_000 // its milliseconds fit an int64

// ranges holds each field's description and its lowest and highest value.
var ranges = [fieldCount]struct {
	name      string
	low, high int64
}{
	era: {"era", 0, 1}, yearOfEra: {"year", 1, maxYear}, year: {"year", -maxYear, maxYear},
	weekYear: {"year", -maxYear, maxYear}, quarter: {"quarter", 1, 4}, month: {"month", 1, 12},
	weekOfYear: {"week", 1, 53}, weekOfMonth: {"week", 1, 6}, alignedWeek: {"week", 1, 5},
	dayOfYear: {"day of the year", 1, 366}, dayOfMonth: {"day of the month", 1, 31},
	dayOfWeek: {"day of the week", 1, 7}, localDayOfWeek: {"day of the week", 1, 7},
	julianDay: {"Julian day", -365 * maxYear, 365 * maxYear}, halfDay: {"half of the day", 0, 1},
	hourOfDay: {"hour", 0, 24}, clockHourOfDay: {"hour", 0, 24}, hourOfHalfDay: {"hour", 0, 11},
	clockHourOfHalfDay: {"hour", 0, 12}, minute: {"minute", 0, 59}, second: {"second", 0, 59},
	nano: {"nanosecond", 0, 1e9 - 1}, milliOfDay: {"millisecond of the day", 0, dayMillis - 1},
	nanoOfDay: {"nanosecond of the day", 0, dayMillis*1e6 - 1},
}

// zoneName is what a region calls one of its offsets.
type zoneName struct {
	short, full, region string
	minutes             int
}

// zoneNames holds the names that may stand for a zone in text. Where two share an
// abbreviation, parsing takes the first, and formatting tells them apart by their offsets.
var zoneNames = []zoneName{
	{"UTC", "Coordinated Universal Time", "UTC", 0},
	{"GMT", "Greenwich Mean Time", "GMT", 0},
	{"BST", "British Summer Time", "Europe/London", 60},
	{"WET", "Western European Standard Time", "Europe/Lisbon", 0},
	{"WEST", "Western European Summer Time", "Europe/Lisbon", 60},
	{"CET", "Central European Standard Time", "Europe/Paris", 60},
	{"CEST", "Central European Summer Time", "Europe/Paris", 120},
	{"EET", "Eastern European Standard Time", "Europe/Bucharest", 120},
	{"EEST", "Eastern European Summer Time", "Europe/Bucharest", 180},
	{"MSK", "Moscow Standard Time", "Europe/Moscow", 180},
	{"WAT", "West Africa Standard Time", "Africa/Lagos", 60},
	{"CAT", "Central Africa Time", "Africa/Maputo", 120},
	{"SAST", "South Africa Standard Time", "Africa/Johannesburg", 120},
	{"EAT", "East Africa Time", "Africa/Nairobi", 180},
	{"GST", "Gulf Standard Time", "Asia/Dubai", 240},
	{"PKT", "Pakistan Standard Time", "Asia/Karachi", 300},
	{"IST", "India Standard Time", "Asia/Kolkata", 330},
	{"WIB", "Western Indonesia Time", "Asia/Jakarta", 420},
	{"ICT", "Indochina Time", "Asia/Bangkok", 420},
	{"SGT", "Singapore Standard Time", "Asia/Singapore", 480},
	{"HKT", "Hong Kong Standard Time", "Asia/Hong_Kong", 480},
	{"JST", "Japan Standard Time", "Asia/Tokyo", 540},
	{"KST", "Korean Standard Time", "Asia/Seoul", 540},
	{"AWST", "Australian Western Standard Time", "Australia/Perth", 480},
	{"ACST", "Australian Central Standard Time", "Australia/Adelaide", 570},
	{"ACDT", "Australian Central Daylight Time", "Australia/Adelaide", 630},
	{"AEST", "Australian Eastern Standard Time", "Australia/Sydney", 600},
	{"AEDT", "Australian Eastern Daylight Time", "Australia/Sydney", 660},
	{"NZST", "New Zealand Standard Time", "Pacific/Auckland", 720},
	{"NZDT", "New Zealand Daylight Time", "Pacific/Auckland", 780},
	{"BRT", "Brasilia Standard Time", "America/Sao_Paulo", -180},
	{"NST", "Newfoundland Standard Time", "America/St_Johns", -210},
	{"NDT", "Newfoundland Daylight Time", "America/St_Johns", -150},
	{"AST", "Atlantic Standard Time", "America/Halifax", -240},
	{"ADT", "Atlantic Daylight Time", "America/Halifax", -180},
	{"EST", "Eastern Standard Time", "America/New_York", -300},
	{"EDT", "Eastern Daylight Time", "America/New_York", -240},
	{"CST", "Central Standard Time", "America/Chicago", -360},
	{"CDT", "Central Daylight Time", "America/Chicago", -300},
	{"MST", "Mountain Standard Time", "America/Denver", -420},
	{"MDT", "Mountain Daylight Time", "America/Denver", -360},
	{"PST", "Pacific Standard Time", "America/Los_Angeles", -480},
	{"PDT", "Pacific Daylight Time", "America/Los_Angeles", -420},
	{"AKST", "Alaska Standard Time", "America/Anchorage", -540},
	{"AKDT", "Alaska Daylight Time", "America/Anchorage", -480},
	{"HST", "Hawaii-Aleutian Standard Time", "Pacific/Honolulu", -600},
	{"CST", "China Standard Time", "Asia/Shanghai", 480},
	{"IST", "Israel Standard Time", "Asia/Jerusalem", 120},
	{"IST", "Irish Standard Time", "Europe/Dublin", 60},
}

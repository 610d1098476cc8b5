package javatime

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Zones must work on a machine that has no zone files.
)

const (
	daySeconds = 24 * 60 * 60
	dayMillis  = daySeconds * 1000
)

// GMT is the zone of a function that is given none.
var GMT = time.FixedZone("GMT", 0)

// regions holds the regions that were loaded, of which the database has some hundreds.
var regions = struct {
	sync.RWMutex
	byName map[string]*time.Location
}{byName: map[string]*time.Location{"GMT": GMT, "UTC": time.UTC}}

var regionName = regexp.MustCompile(`^[A-Z][\w+-]*(/[\w+-]+)*$`)

// LoadZone finds a zone as Java's ZoneId.of does: a region such as Europe/Oslo,
// or an offset such as Z, +02, -0330 or UTC+05:30. A name such as PDT stands for its offset.
func LoadZone(id string) (*time.Location, error) {
	if zone := loadRegion([]byte(id)); zone != nil {
		return zone, nil
	}
	for _, name := range zoneNames {
		if name.short == id && name.isRegion() {
			return loadRegion([]byte(name.region)), nil
		} else if name.short == id {
			return time.FixedZone(id, name.minutes*60), nil
		}
	}
	if id == "Z" || id == "UT" {
		return time.FixedZone(id, 0), nil
	}
	prefix := id[:max(strings.IndexAny(id, "+-"), 0)]
	seconds, n := readOffset([]byte(id[len(prefix):]))
	if n == 0 || len(prefix)+n < len(id) || prefix != "" && prefix != "UTC" && prefix != "GMT" && prefix != "UT" {
		return nil, fmt.Errorf("unknown time zone %.64q: expected a region such as Europe/Oslo or an offset such as +02:00", id)
	}
	if seconds != 0 {
		prefix = string(appendOffset([]byte(prefix), seconds, 5))
	} else if prefix == "" {
		prefix = "Z"
	}
	return time.FixedZone(prefix, seconds), nil
}

// loadRegion returns nil if there is no such region.
func loadRegion(name []byte) *time.Location {
	regions.RLock()
	zone := regions.byName[string(name)]
	regions.RUnlock()
	if zone != nil || !regionName.Match(name) || string(name) == "Local" {
		return zone
	}
	zone, err := time.LoadLocation(string(name))
	if err != nil {
		return nil
	}
	regions.Lock()
	defer regions.Unlock()
	regions.byName[string(name)] = zone
	return zone
}

// OffsetMillis returns how far a zone is ahead of UTC at an instant.
func OffsetMillis(zone *time.Location, millis int64) int64 {
	if zone == GMT || zone == time.UTC {
		return 0
	}
	_, seconds := time.UnixMilli(millis).In(zone).Zone()
	return int64(seconds) * 1000
}

// isRegion reports whether the name is also the id of its region, in Java or the zone database, and so is used all year.
func (n *zoneName) isRegion() bool {
	return slices.Contains([]string{"PST", "CST", "WET", "CET", "EET"}, n.short)
}

// instantOf finds when a clock on the named offset showed a time: EST is 5 hours behind UTC even in July.
func (n *zoneName) instantOf(local int64) int64 {
	region, instant := loadRegion([]byte(n.region)), local-int64(n.minutes)*60_000
	switch short, seconds := time.UnixMilli(instant).In(region).Zone(); {
	case short == n.short: // It may then have stood for another offset, as MSK did in 2012.
		return local - int64(seconds)*1000
	case n.isRegion():
		return InstantOf(local, region)
	}
	return instant
}

// InstantOf finds when a zone's clocks showed a time. Where they skipped or repeated
// it, the offset from before the change counts.
func InstantOf(local int64, zone *time.Location) int64 {
	before := OffsetMillis(zone, local-dayMillis)
	after := OffsetMillis(zone, local-before)
	if after != before && OffsetMillis(zone, local-after) == after {
		return local - after
	}
	return local - before
}

// readOffset reads a leading +h, +hh, +hhmm, +hh:mm, +hhmmss or +hh:mm:ss. It has length 0 if there is none.
func readOffset(text []byte) (seconds, length int) {
	if len(text) < 2 || text[0] != '+' && text[0] != '-' || !isDigit(text[1]) {
		return 0, 0
	}
	length = 1 + countDigits(text[1:], 2)
	seconds = int(digitsValue(text[1:length])) * 3600
	separator := 0
	if length < len(text) && text[length] == ':' {
		separator = 1
	}
	for weight := 60; weight > 0; weight /= 60 {
		at := length + separator
		if at >= len(text) || separator == 1 && text[length] != ':' || countDigits(text[at:], 2) < 2 || text[at] > '5' {
			break
		}
		seconds, length = seconds+weight*int(digitsValue(text[at:at+2])), at+2
	}
	if seconds > 18*3600 {
		return 0, 0
	}
	if text[0] == '-' {
		seconds = -seconds
	}
	return seconds, length
}

// appendOffset writes an offset in the style of so many letters X, or for style 0 as +h[:mm[:ss]].
func appendOffset(dst []byte, seconds, style int) []byte {
	sign := byte('+')
	if seconds < 0 {
		sign, seconds = '-', -seconds
	}
	part := func(dst []byte, n int) []byte {
		if style == 0 || style == 3 || style == 5 {
			dst = append(dst, ':')
		}
		return appendNumber(dst, int64(n), 2)
	}
	dst = appendNumber(append(dst, sign), int64(seconds/3600), min(style+1, 2))
	if style > 1 || seconds%3600 != 0 {
		dst = part(dst, seconds/60%60)
	}
	if (style == 0 || style > 3) && seconds%60 != 0 {
		dst = part(dst, seconds%60)
	}
	return dst
}

func appendGMTOffset(dst []byte, seconds int, full bool) []byte {
	switch dst = append(dst, "GMT"...); {
	case seconds == 0:
		return dst
	case full:
		return appendOffset(dst, seconds, 5)
	default:
		return appendOffset(dst, seconds, 0)
	}
}

func appendZoneName(dst []byte, t time.Time, full bool) []byte {
	short, seconds := t.Zone()
	id := t.Location().String()
	// The database has no abbreviation for many regions, and gives a number.
	unnamed := short != id && (short == "" || !isLetter(short[0]))
	for i := 0; (full || unnamed) && i < len(zoneNames); i++ {
		if name := &zoneNames[i]; name.minutes*60 == seconds && (name.short == short || name.region == id) {
			if full {
				return append(dst, name.full...)
			}
			return append(dst, name.short...)
		}
	}
	if unnamed {
		return appendGMTOffset(dst, seconds, true)
	}
	return append(dst, short...)
}

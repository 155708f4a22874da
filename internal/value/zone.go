package value

import (
	"encoding/binary"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // so that zones work on a machine that has none installed

	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	maxZoneNameBytes     = 255        // as in PostgreSQL
	maxZoneOffsetSeconds = 168 * 3600 // POSIX offsets are less than a week
)

// WallClock returns what the clocks of a zone read at the instant t, as a time in UTC.
func WallClock(t time.Time, zone *time.Location) time.Time { return t.Add(zoneOffset(t, zone)).UTC() }

// AtZone returns the instant at which the clocks of a zone read wall, a time in UTC. A reading that occurs
// twice is the later instant, and one that is skipped is taken at the offset before the gap.
func AtZone(wall time.Time, zone *time.Location) time.Time {
	if zone == time.UTC {
		return wall
	}
	after := zoneOffset(wall.Add(24*time.Hour), zone)
	if t := wall.Add(-after); zoneOffset(t, zone) == after {
		return t
	}
	return wall.Add(-zoneOffset(wall.Add(-24*time.Hour), zone))
}

func zoneOffset(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// LoadZone returns the zone for a value of the setting TimeZone: hours east of UTC, INTERVAL '...', a name,
// a POSIX rule or an abbreviation. The zone's String loads to the same zone again.
func LoadZone(name string) (*time.Location, error) {
	var zone *time.Location
	lower := strings.ToLower(name)
	if hours, err := strconv.ParseFloat(name, 64); err == nil {
		zone = offsetZone(hours * 3600)
	} else if quoted, ok := strings.CutPrefix(lower, "interval"); ok {
		if v, err := parseInterval(strings.Trim(quoted, " '"), nil); err == nil && v.Span().OnlyTime() {
			zone = offsetZone(float64(v.Span().Micros / MicrosPerSecond))
		}
	} else if zone = ruledZone(lower); zone == nil {
		zone = abbreviatedZones()[lower]
	}
	if zone == nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, `invalid value for parameter "TimeZone": %q`, name)
	}
	return zone, nil
}

// NamedZone returns the zone that AT TIME ZONE means by a name. Unlike in LoadZone an abbreviation comes
// first, and a bare number is a POSIX rule, which counts hours west.
func NamedZone(name string) (*time.Location, error) {
	if zone := namedZone(strings.ToLower(name)); zone != nil {
		return zone, nil
	}
	return nil, unknownZone(name)
}

func unknownZone(name string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "time zone %q not recognized", name)
}

func namedZone(lower string) *time.Location {
	if zone := abbreviatedZones()[lower]; zone != nil {
		return zone
	}
	return ruledZone(lower)
}

func offsetZone(secondsEast float64) *time.Location {
	if !(math.Abs(secondsEast) < maxZoneOffsetSeconds) {
		return nil
	}
	east, sign := string(AppendOffset(nil, int(secondsEast), false)), "-"
	if east[0] == '-' {
		sign = "+"
	}
	return posixZone("<" + east + ">" + sign + east[1:])
}

// ianaZones caches zones by their names in lower case. It holds only names that exist, so it stays small.
var ianaZones sync.Map

var (
	ianaName = regexp.MustCompile(`^[a-z][a-z0-9_+-]*(/[a-z][a-z0-9_+-]*)*$`)
	zoneWord = regexp.MustCompile(`[a-z]+`)

	// oddZoneWords are the words in IANA's names that are not simply capitalized.
	oddZoneWords = strings.Fields(`of au es ACT CDT CET CHAT CST EDT EET EST GB GMT HST IN LHI MDT MET MST NSW NZ PDT
		PRC PST ROC ROK SU UCT US UTC WET BajaNorte BajaSur ComodRivadavia DeNoronha DumontDUrville EasterIsland McMurdo`)
)

// ruledZone returns the zone with an IANA name or a POSIX rule, or nil.
func ruledZone(lower string) *time.Location {
	if zone, ok := ianaZones.Load(lower); ok {
		return zone.(*time.Location)
	}
	if len(lower) > maxZoneNameBytes || lower == "local" { // package time's name for the machine's zone
		return nil
	}
	if ianaName.MatchString(lower) {
		if zone, err := time.LoadLocation(zoneWord.ReplaceAllStringFunc(lower, spellZoneWord)); err == nil {
			ianaZones.Store(lower, zone)
			return zone
		}
	}
	return posixZone(strings.ToUpper(lower))
}

func spellZoneWord(lower string) string {
	for _, word := range oddZoneWords {
		if strings.EqualFold(word, lower) {
			return word
		}
	}
	return strings.ToUpper(lower[:1]) + lower[1:]
}

const (
	posixName   = `<[^>]*>|[^-+,0-9<]`
	posixOffset = `[-+]?(?:1[0-5]\d|16[0-7]|0?\d?\d)(?::[0-5]?\d){0,2}`
	posixChange = `,(?:J?\d{1,3}|M(?:1[0-2]|[1-9])\.[1-5]\.[0-6])(?:/` + posixOffset + `)?`
)

var posixRule = regexp.MustCompile(`^(` + posixName + `*)(` + posixOffset + `)` +
	`(?:(` + posixName + `+)((?:` + posixOffset + `)?(?:` + posixChange + posixChange + `)?))?$`)

// posixZone returns the zone of a rule such as EST5EDT,M3.2.0,M11.1.0, or nil. Package time reads such rules
// only at the end of a zone file, so it is given a file that has nothing else.
func posixZone(rule string) *time.Location {
	m := posixRule.FindStringSubmatch(rule)
	if m == nil {
		return nil
	}
	footer := "<" + strings.Trim(m[1], "<>") + ">" + m[2]
	if m[3] != "" {
		footer += "<" + strings.Trim(m[3], "<>") + ">" + m[4]
	}
	var file []byte
	for range 2 { // the 32-bit section and the 64-bit one, each with one local time type of one character
		file = append(append(file, "TZif2"...), make([]byte, 15+4*4)...)
		file = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(file, 1), 1)
		file = append(file, make([]byte, 6+1)...)
	}
	zone, err := time.LoadLocationFromTZData(rule, append(file, "\n"+footer+"\n"...))
	if err != nil {
		return nil
	}
	return zone
}

package bind

import (
	"github.com/heddledb/heddle/internal/pattern"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// calendarField is an argument of timer:at.
type calendarField struct {
	name        string
	least, most int
	set         *uint64
}

// calendar binds the arguments of timer:at.
func (b *patternBinder) calendar(p *sql.Pattern) *pattern.Calendar {
	b.shaped(p.Source)
	c := &pattern.Calendar{Seconds: 1, Zone: b.source.zone}
	fields := []calendarField{
		{"minutes", 0, 59, &c.Minutes}, {"hours", 0, 23, &c.Hours}, {"days", 1, 31, &c.Days},
		{"months", 1, 12, &c.Months}, {"weekdays", 0, 6, &c.Weekdays}, {"seconds", 0, 59, &c.Seconds},
	}
	for i, given := range p.Fields {
		*fields[i].set = fields[i].values(given)
	}
	if p.Zone != nil {
		var err error
		c.Zone, err = value.LoadZone(p.Zone.Text)
		check(err, p.Zone.Pos)
	}
	if !c.Occurs() {
		fail(p.Pos, sqlerr.InvalidParameterValue, "%s is a time that never comes", p.Source)
	}
	return c
}

func (f calendarField) values(given sql.CalendarField) (set uint64) {
	for _, r := range given.Ranges {
		switch {
		case r.Last && f.name == "days":
			set |= 1 << pattern.LastDay
			continue
		case r.Last:
			check(sqlerr.Unsupported("last among the %s of timer:at", f.name), given.Pos)
		case r.Step > 0:
			r.From, r.To = f.least, f.most
		case r.From < f.least || r.To > f.most || r.From > r.To:
			fail(given.Pos, sqlerr.InvalidParameterValue,
				"the %s of timer:at must be from %d to %d, with the lower end of a range first", f.name, f.least, f.most)
		}
		for n := r.From; n <= r.To; n++ {
			if n%max(r.Step, 1) == 0 {
				set |= 1 << n
			}
		}
	}
	return set
}

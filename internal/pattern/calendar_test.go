package pattern_test

import (
	"testing"
	"time"
)

func TestCalendar(t *testing.T) {
	for _, c := range []struct {
		fields string
		times  []string // the start, and then each that follows
	}{
		{"*/20, 9:10, *, *, 1:5", []string{"2027-01-01T10:20:00Z", "2027-01-01T10:40:00Z", "2027-01-04T09:00:00Z"}},
		{"0, 0, last, [2, 4], *", []string{"2028-01-01T00:00:00Z", "2028-02-29T00:00:00Z", "2028-04-30T00:00:00Z"}},
		{"0, 0, 29, 2, *", []string{"2096-03-01T00:00:00Z", "2104-02-29T00:00:00Z"}},
		{"0, 0, 13, *, 5", []string{"2027-01-07T00:00:00Z", "2027-01-08T00:00:00Z", "2027-01-13T00:00:00Z"}},
		{"*, *, *, *, *, [5, 7]", []string{"2027-01-01T00:00:05Z", "2027-01-01T00:00:07Z", "2027-01-01T00:01:05Z"}},
		{"30, 2, *, *, *, 0, 'America/New_York'", []string{
			"2027-03-13T02:30:00-05:00", "2027-03-14T03:00:00-04:00", "2027-03-15T02:30:00-04:00",
		}},
		{"30, 1, *, *, *, 0, 'America/New_York'", []string{
			"2027-11-06T01:30:00-04:00", "2027-11-07T01:30:00-04:00", "2027-11-08T01:30:00-05:00",
		}},
		{"30, *, *, *, *, 0, 'America/New_York'", []string{
			"2027-11-07T00:30:00-04:00", "2027-11-07T01:30:00-04:00", "2027-11-07T01:30:00-05:00",
		}},
		{"30, *, *, *, *, 0, 'America/New_York'", []string{"2027-03-14T01:30:00-05:00", "2027-03-14T03:30:00-04:00"}},
		{"0, 12, *, *, *, 0, 'Europe/Paris'", []string{
			"2040-12-30T12:00:00+01:00", "2040-12-31T12:00:00+01:00", "2041-01-01T12:00:00+01:00",
		}},
	} {
		r := newRig(t, "every timer:at("+c.fields+")")
		for i, text := range c.times {
			want, err := time.Parse(time.RFC3339, text)
			if err != nil {
				t.Fatal(err)
			}
			if r.now = want.UnixMicro(); i == 0 {
				r.load(nil)
			} else if r.Deadline() != r.now {
				t.Errorf("timer:at(%s) gives %v for %s", c.fields, time.UnixMicro(r.Deadline()).UTC(), text)
			}
			r.advance(0)
		}
	}
}

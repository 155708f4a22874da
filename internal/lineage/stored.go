package lineage

import (
	"encoding/binary"

	"github.com/heddledb/heddle/internal/value"
)

// A version is stored in a hidden column of its row. Numbers are unsigned varints, and a text has its length before it:
//
//	count | (site, time * 2 + lost)... | place of the origin from 1, or 0 and its site and time |
//	amendments * 2 + shared | why | writer | peer

// Value returns the version as it is stored.
func (v Version) Value() value.Value {
	b, origin := binary.AppendUvarint(make([]byte, 0, 64), uint64(len(v.Seen))), 0
	for i, s := range v.Seen {
		if b = appendFlagged(appendText(b, s.Site), s.Time, s.Lost); s.Write == v.Origin {
			origin = i + 1
		}
	}
	if b = binary.AppendUvarint(b, uint64(origin)); origin == 0 {
		b = binary.AppendUvarint(appendText(b, v.Origin.Site), uint64(v.Origin.Time))
	}
	b = appendFlagged(b, int64(v.Amendments), v.Shared)
	return value.String(string(appendText(appendText(appendText(b, v.Why), v.Writer), v.Peer)))
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func appendFlagged(b []byte, n int64, flag bool) []byte {
	return binary.AppendUvarint(b, uint64(n<<1|value.Boolean(flag).Int()))
}

// Of undoes Value, at a site. NULL is the Initial version there.
func Of(stored value.Value, site string) (v Version) {
	if stored.IsNull() {
		return Initial(site)
	}
	r := reader(stored.Str())
	v.Seen = make([]Sight, r.number())
	for i := range v.Seen {
		s := &v.Seen[i]
		s.Site = r.text()
		s.Time, s.Lost = r.flagged()
	}
	if origin := r.number(); origin > 0 {
		v.Origin = v.Seen[origin-1].Write
	} else {
		v.Origin = Write{r.text(), r.number()}
	}
	amendments, shared := r.flagged()
	v.Amendments, v.Shared, v.Why, v.Writer, v.Peer = int(amendments), shared, r.text(), r.text(), r.text()
	return v
}

// reader consumes what Value has written.
type reader string

func (r *reader) number() int64 {
	n, size := binary.Uvarint([]byte((*r)[:min(len(*r), binary.MaxVarintLen64)]))
	*r = (*r)[size:]
	return int64(n)
}

func (r *reader) flagged() (int64, bool) {
	n := r.number()
	return n >> 1, n&1 != 0
}

func (r *reader) text() (text string) {
	size := r.number()
	text, *r = string((*r)[:size]), (*r)[size:]
	return text
}

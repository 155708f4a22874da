package link

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/heddledb/heddle/internal/lineage"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
)

// Numbers are varints, and a text has its length before it. A value has its length plus 1 and then PostgreSQL's binary form,
// or is 0 for NULL. A site is its place among those of the message so far, which start with the sender and the receiver,
// and then its name if it is new. A time is its distance from the last.
//
//	batch:   flags | settled | count | (position | changes)...
//	receipt: count | (unit | why | changes)...
//	changes: count | (cargo * 8 + op | version, unless it is plain or asks | key | the rest)...
//	the rest of a put: the other values; of a patch: base, unless it is plain | count | (column | value)...
//	version: count | (site * 2 + lost | time)... | place of the origin from 1, or 0 and a write | amendments | why

const (
	opBits = 3
	// maxTime leaves room to count on from any time that arrives.
	maxTime = 1 << 61
	// maxWhyBytes keeps a version small.
	maxWhyBytes = 400
)

type encoder struct {
	out   []byte
	sites []string
	time  int64
}

func (l *lane) encoder() *encoder { return &encoder{sites: []string{l.site, l.peer}} }

func (e *encoder) number(n int) { e.out = binary.AppendUvarint(e.out, uint64(n)) }

func (e *encoder) text(s string) {
	e.number(len(s))
	e.out = append(e.out, s...)
}

func (e *encoder) sight(s lineage.Sight) {
	place := slices.Index(e.sites, s.Site)
	if place < 0 {
		e.number(len(e.sites)<<1 | int(value.Boolean(s.Lost).Int()))
		e.text(s.Site)
		e.sites = append(e.sites, s.Site)
	} else {
		e.number(place<<1 | int(value.Boolean(s.Lost).Int()))
	}
	e.out, e.time = binary.AppendVarint(e.out, s.Time-e.time), s.Time
}

func (e *encoder) version(v lineage.Version) {
	e.number(len(v.Seen))
	for _, s := range v.Seen {
		e.sight(s)
	}
	origin := slices.IndexFunc(v.Seen, func(s lineage.Sight) bool { return s.Write == v.Origin })
	if e.number(origin + 1); origin < 0 {
		e.sight(lineage.Sight{Write: v.Origin})
	}
	e.number(v.Amendments)
	e.text(v.Why)
}

func (e *encoder) value(c *change, i int) {
	if c.values[i].IsNull() {
		e.number(0)
		return
	}
	start := len(e.out)
	e.out = value.AppendBinary(e.out, c.values[i], c.column(i).Type)
	var length [binary.MaxVarintLen64]byte
	e.out = slices.Insert(e.out, start, binary.AppendUvarint(length[:0], uint64(len(e.out)-start+1))...)
}

func (e *encoder) changes(changes []change) {
	e.number(len(changes))
	for i := range changes {
		c := &changes[i]
		if e.number(c.number<<opBits | int(c.op)); c.versioned() {
			e.version(c.version)
		}
		for i := range c.leading() {
			e.value(c, i)
		}
		if c.op != opPatch {
			continue
		} else if c.versioned() {
			e.sight(lineage.Sight{Write: c.base})
		}
		e.number(len(c.changed))
		for _, i := range c.changed {
			e.number(i)
			e.value(c, i)
		}
	}
}

// versioned reports whether a version travels with the change. An event's has the sites that it has passed.
func (c *change) versioned() bool { return !c.plain && c.op != opAsk || c.stream() }

// leading is how many values travel without their numbers.
func (c *change) leading() int {
	if c.op == opPut {
		return len(c.slots)
	}
	return c.keys
}

func (e *encoder) batch(b *batch) []byte {
	e.out = binary.AppendUvarint(append(e.out, byte(b.flags)), b.settled)
	e.number(len(b.units))
	for _, u := range b.units {
		e.out = binary.AppendUvarint(e.out, u.position)
		e.changes(u.changes)
	}
	return e.out
}

func (e *encoder) receipt(verdicts []verdict) []byte {
	e.number(len(verdicts))
	for _, v := range verdicts {
		e.number(v.unit)
		e.text(v.why)
		e.changes(v.states)
	}
	return e.out
}

// decoder reads what another site has sent, and so trusts none of it. It reads zeros after its first error.
type decoder struct {
	rest  []byte
	cargo []*cargo
	sites []string
	time  int64
	err   error
}

func (l *lane) decoder(body []byte) *decoder {
	return &decoder{rest: body, cargo: l.cargo, sites: []string{l.peer, l.site}}
}

func (d *decoder) fail(format string, args ...any) {
	d.rest, d.err = nil, cmp.Or(d.err, violation(format, args...))
}

func (d *decoder) unsigned() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.fail("a message ends too soon")
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// below reads a number that must be less than a limit.
func (d *decoder) below(limit int) int {
	n := d.unsigned()
	if n >= uint64(limit) {
		d.fail("%d is out of range", n)
		return 0
	}
	return int(n)
}

// count reads the number of things that follow, each of at least a byte.
func (d *decoder) count() int { return d.below(max(len(d.rest), 1)) }

func (d *decoder) take(size int) []byte {
	if size > len(d.rest) {
		d.fail("a message ends too soon")
		return make([]byte, size)
	}
	b := d.rest[:size]
	d.rest = d.rest[size:]
	return b
}

func (d *decoder) text(maxBytes int) string {
	text := string(d.take(d.below(maxBytes + 1)))
	if value.CheckText(text) != nil {
		d.fail("a text is not UTF-8")
	}
	return text
}

func (d *decoder) why() string {
	why := d.text(maxWhyBytes)
	if why != "" && len(why) < codeBytes {
		d.fail("a rejection has no code")
	}
	return why
}

func (d *decoder) sight() lineage.Sight {
	n := d.below((len(d.sites) + 1) << 1)
	if n>>1 == len(d.sites) {
		d.sites = append(d.sites, d.text(sql.MaxNameBytes))
	}
	step := d.unsigned()
	if d.time += int64(step>>1) ^ -int64(step&1); d.time < 0 || d.time > maxTime {
		d.fail("a time is out of range")
	}
	return lineage.Sight{Write: lineage.Write{Site: d.sites[n>>1], Time: d.time}, Lost: n&1 != 0}
}

func (d *decoder) version() (v lineage.Version) {
	v.Seen = make([]lineage.Sight, d.below(lineage.MaxSites+1))
	for i := range v.Seen {
		if v.Seen[i] = d.sight(); i > 0 && v.Seen[i].Site <= v.Seen[i-1].Site {
			d.fail("the sites of a version are out of order")
		}
	}
	if origin := d.below(len(v.Seen) + 1); origin > 0 {
		v.Origin = v.Seen[origin-1].Write
	} else {
		v.Origin = d.sight().Write
	}
	v.Amendments, v.Why = d.below(lineage.MaxAmendments+1), d.why()
	return v
}

// value leaves it to the write to see that it fits the column's length or precision.
func (d *decoder) value(c *change, i int) value.Value {
	size := d.below(len(d.rest) + 1)
	if size == 0 {
		return value.Null
	}
	v, err := value.ParseBinary(d.take(size-1), c.column(i).Type.Plain())
	if err != nil {
		d.fail("column %q: %v", c.column(i).Name, err)
	}
	return v
}

func (d *decoder) changes() (changes []change) {
	for count := d.count(); len(changes) < count && d.err == nil; {
		head := d.below(len(d.cargo) << opBits)
		c := change{cargo: d.cargo[head>>opBits], op: op(head & (1<<opBits - 1))}
		if c.op > opAsk || c.stream() && c.op != opPut {
			d.fail("%q can have no change of kind %d", c.Name, c.op)
		} else if c.versioned() {
			c.version = d.version()
		}
		c.values = make([]value.Value, c.leading(), len(c.slots))
		for i := range c.values {
			c.values[i] = d.value(&c, i)
		}
		if c.op == opPatch {
			d.patch(&c)
		}
		changes = append(changes, c)
	}
	return changes
}

func (d *decoder) patch(c *change) {
	if c.values = c.values[:len(c.slots)]; c.versioned() {
		c.base = d.sight().Write
	}
	c.changed = make([]int, d.below(len(c.slots)+1))
	for j := range c.changed {
		if c.changed[j] = d.below(len(c.slots)); c.changed[j] < c.keys {
			d.fail("a patch changes a key")
		}
		c.values[c.changed[j]] = d.value(c, c.changed[j])
	}
}

func (d *decoder) batch() (*batch, error) {
	b := &batch{flags: batchFlags(d.take(1)[0]), settled: d.unsigned()}
	for count := d.count(); len(b.units) < count && d.err == nil; {
		b.units = append(b.units, unit{d.unsigned(), d.changes()})
	}
	return b, d.err
}

func (d *decoder) receipt(units int) (verdicts []verdict, err error) {
	for count := d.count(); len(verdicts) < count && d.err == nil; {
		verdicts = append(verdicts, verdict{d.below(units), d.why(), d.changes()})
	}
	return verdicts, d.err
}

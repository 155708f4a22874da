package predicate

import (
	"slices"
	"time"
	"unsafe"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Index finds the items whose conditions a row may satisfy. Arms that constrain the same terms form a
// family, in which the terms with points make a hash key and the one with a span picks among intervals.
// So a row costs one probe for each family, plus its matches. The zero Index is empty.
type Index[T any] struct {
	families []*family[T]
	named    map[string]*family[T]
	arms     uint64 // ever added, which numbers them
	probes   uint64
	key      []byte
}

// Entry is an item's place in an Index. It belongs beside what the caller reads of an item that matches.
type Entry[T any] struct {
	found  uint64 // the last probe that met it, so that meeting two of its arms counts once
	places *place[T]
}

// member has its item at hand, so that the item and the entry are fetched together.
type member[T any] struct {
	item  T
	entry *Entry[T]
}

// place is where one arm is, in a list.
type place[T any] struct {
	family *family[T]
	keys   []string
	from   string
	arm    uint64
	next   *place[T]
}

type family[T any] struct {
	name    string
	zone    *time.Location
	hashed  []expr.Eval
	ranged  expr.Eval // may be nil
	buckets buckets[member[T]]
}

// Add enters an item at e. Its terms are to be evaluated in the given zone.
func (x *Index[T]) Add(e *Entry[T], c Condition, zone *time.Location, item T) {
	*e = Entry[T]{}
	for _, arm := range c {
		arm = arm.Key()
		var keys []string
		var span table.Span
		for _, constraint := range arm {
			if span = constraint.Span; constraint.Points != nil {
				keys = extend(keys, constraint.Points)
			}
		}
		if keys == nil {
			keys = []string{""}
		}
		x.arms++
		f := x.familyOf(arm, zone)
		for _, key := range keys {
			bucket := f.buckets.get(key)
			bucket.Insert(span, x.arms, member[T]{item, e})
			f.buckets.set(key, bucket)
		}
		e.places = &place[T]{f, keys, span.From, x.arms, e.places}
	}
}

func (x *Index[T]) familyOf(key Arm, zone *time.Location) *family[T] {
	name := x.key[:0]
	for _, c := range key {
		name = value.AppendKey(expr.AppendFingerprint(name, c.Term), value.Boolean(c.Points != nil))
		if c.Term.Volatility() == expr.Zoned {
			name = value.AppendKey(name, value.String(zone.String()))
		}
	}
	x.key = name
	if f := x.named[string(name)]; f != nil {
		return f
	}
	f := &family[T]{name: string(name), zone: zone}
	for _, c := range key {
		if c.Points != nil {
			f.hashed = append(f.hashed, expr.Compile(c.Term, nil))
		} else {
			f.ranged = expr.Compile(c.Term, nil)
		}
	}
	if x.named == nil {
		x.named = map[string]*family[T]{}
	}
	x.named[f.name], x.families = f, append(x.families, f)
	return f
}

// Remove undoes Add.
func (x *Index[T]) Remove(e *Entry[T]) {
	for p := e.places; p != nil; p = p.next {
		f := p.family
		for _, key := range p.keys {
			bucket := f.buckets.get(key)
			bucket.Delete(p.from, p.arm)
			f.buckets.set(key, bucket)
		}
		if f.buckets.empty() {
			delete(x.named, f.name)
			x.families = slices.DeleteFunc(x.families, func(other *family[T]) bool { return other == f })
		}
	}
}

// Match passes yield, once each, the items whose conditions the row in env satisfies, and those that have a
// term that fails for it. It sets env.Zone.
func (x *Index[T]) Match(env *expr.Env, yield func(T)) {
	x.probes++
	for _, f := range x.families {
		if err := x.probe(f, env, yield); err != nil {
			x.sweep(f, yield)
		}
	}
}

// All passes yield each item once.
func (x *Index[T]) All(yield func(T)) {
	x.probes++
	for _, f := range x.families {
		x.sweep(f, yield)
	}
}

func (x *Index[T]) probe(f *family[T], env *expr.Env, yield func(T)) error {
	env.Zone, x.key = f.zone, x.key[:0]
	for _, term := range f.hashed {
		v, err := term(env)
		if err != nil {
			return err
		}
		x.key = value.AppendKey(x.key, v)
	}
	bucket := f.buckets.get(x.borrowKey())
	if bucket.Empty() {
		return nil
	}
	from, to := Key{}, unbounded
	if f.ranged != nil {
		v, err := f.ranged(env)
		if err != nil {
			return err
		}
		x.key = append(value.AppendKey(x.key[:0], v), 0)
		next := x.borrowKey()
		from, to = KeyOf(next[:len(next)-1]), KeyOf(next)
	}
	x.visit(bucket, from, to, yield)
	return nil
}

// borrowKey lends it to a search, which keeps nothing of it.
func (x *Index[T]) borrowKey() string { return unsafe.String(unsafe.SliceData(x.key), len(x.key)) }

func (x *Index[T]) sweep(f *family[T], yield func(T)) {
	f.buckets.each(func(bucket Intervals[uint64, member[T]]) { x.visit(bucket, Key{}, unbounded, yield) })
}

func (x *Index[T]) visit(bucket Intervals[uint64, member[T]], from, to Key, yield func(T)) {
	bucket.meeting(from, to, func(_ uint64, m member[T]) bool {
		if m.entry.found != x.probes {
			m.entry.found = x.probes
			yield(m.item)
		}
		return true
	})
}

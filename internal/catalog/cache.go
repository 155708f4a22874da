package catalog

import (
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// What users know a table as if it is a foreign one, or the roster of a Cache. No relation has these as its Kind.
const (
	ForeignTable Kind = "foreign table"
	Roster       Kind = "roster"
)

// Cache says that a table's rows are fetched by primary key when they are first wanted. The table has the rows that were
// found. Its roster, which is another table, has every key that has been asked for, found or not, and so tells a row that
// does not exist from one that has not been fetched.
type Cache struct {
	Roster ID `json:"roster"`
	// Foreign is set if the table is only ever read by key. Otherwise it can also be written, and scanned for what it holds.
	Foreign bool `json:"foreign,omitempty"`

	MaxKeys int           `json:"max_keys"`
	MaxAge  time.Duration `json:"max_age_nanos,omitempty"` // 0 is for rows that are kept current in some other way
	MaxWait time.Duration `json:"max_wait_nanos"`          // for which a key may be Unreachable before it is Refused
}

// Foreign reports whether r is a foreign table.
func (r *Relation) Foreign() bool { return r.Cache != nil && r.Cache.Foreign }

// caches stands for them all among the relations that others depend on.
const caches ID = 3

// HasCaches reports whether any table has a Cache.
func (c *Catalog) HasCaches() bool { return c.cached != nil }

// Standing is what a roster says of a key. It is empty for one that is not there.
type Standing string

// The standings. They are stored.
const (
	Fresh       Standing = "fresh"       // the table has its row, or the source has none
	Expired     Standing = "expired"     // that was so, and must be checked before it is used
	Stale       Standing = "stale"       // it could not be checked, and is used as it is
	Unreachable Standing = "unreachable" // the source could not be asked, and has never answered
	Refused     Standing = "refused"     // the source's answer is of no use, or has been awaited for too long
)

// Usable reports whether the table may be read at the key.
func (s Standing) Usable() bool { return s == Fresh || s == Stale }

// Answered reports whether the table has what the source once said of the key.
func (s Standing) Answered() bool { return s.Usable() || s == Expired }

// Overdue reports whether an entry is Fresh but past its age.
func (c *Cache) Overdue(e Entry, now time.Time) bool {
	return e.Standing == Fresh && c.MaxAge > 0 && now.Sub(e.Since) >= c.MaxAge
}

// Entry is a row of a roster. Its slots are those of the key, and then the other fields in order.
type Entry struct {
	Key      value.Row
	Standing Standing
	Since    time.Time // when the source last answered, or if it never has, when it was first asked
	Trouble  string    // why the last try failed, if it did
}

// EntryColumns are those of a roster after its key.
var EntryColumns = []Column{
	{Name: "_standing", Type: value.Text.Type(), NotNull: true},
	{Name: "_since", Type: value.TimestampTZ.Type(), NotNull: true},
	{Name: "_trouble", Type: value.Text.Type(), NotNull: true},
}

// Row returns e as it is stored.
func (e Entry) Row() value.Row {
	return value.Pack(append(e.Key.AppendValues(nil), value.String(string(e.Standing)), value.Instant(e.Since), value.String(e.Trouble))...)
}

// EntryOf undoes Row, but for the Key. No row gives the zero Entry.
func EntryOf(row value.Row, keyParts int) Entry {
	if row == "" {
		return Entry{}
	}
	return Entry{Standing: Standing(row.Get(keyParts).Str()), Since: row.Get(keyParts + 1).Instant(), Trouble: row.Get(keyParts + 2).Str()}
}

// Err returns the error of a key that is Unreachable or Refused, and otherwise nil.
func (e Entry) Err() error {
	switch e.Standing {
	case Unreachable:
		return sqlerr.New(sqlerr.SourceUnreachable, "%s", e.Trouble).
			WithHint("The key is not in the cache. Try again when the source is back; see heddle.connectors, or heddle.links.")
	case Refused:
		return sqlerr.New(sqlerr.SourceError, "%s", e.Trouble)
	}
	return nil
}

// AppendKey appends the form that some values have in an index.
func AppendKey(dst []byte, key value.Row) []byte {
	for slot := range key.Len() {
		dst = value.AppendKey(dst, key.Get(slot))
	}
	return dst
}

// KeyIn returns the values in some slots of a row, or no row if one is NULL, since that finds nothing.
func KeyIn(row value.Row, slots []int) value.Row {
	key := make([]value.Value, 0, usualKeyParts)
	for _, slot := range slots {
		if key = append(key, row.Get(slot)); key[len(key)-1].IsNull() {
			return ""
		}
	}
	return value.Pack(key...)
}

// usualKeyParts is how many a key may have without an allocation of its own.
const usualKeyParts = 4

package httpapi

import (
	"context"
	"slices"
	"strconv"

	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
)

// partBytes is about the most that is read from a subscription at a time. What is not read can still be conflated.
const partBytes = 64 << 10

// subject is what a client subscribes to: a query, a name or a whole SUBSCRIBE, with options that override its own.
type subject struct {
	call
	Interval string `json:"interval"`
	After    string `json:"after"`
	Snapshot *bool  `json:"snapshot"`
	// Compact says that the client keeps the result, so that it can be told of a row by its key.
	Compact bool `json:"compact"`
}

// statement builds a tree rather than a text, so that positions in errors are those of the client's.
func (u *subject) statement() (statement *sql.Subscribe, err error) {
	if parsed, _ := sql.Parse(u.SQL); len(parsed) == 1 {
		statement, _ = parsed[0].(*sql.Subscribe)
	}
	if statement == nil {
		if statement, err = sql.ParseSubject(u.SQL); err != nil {
			return nil, err
		}
	}
	set := func(name, text string) {
		if text != "" {
			others := slices.DeleteFunc(statement.Options, func(o sql.Option) bool { return o.Name == name })
			statement.Options = append(others, sql.Option{Name: name, Value: &sql.Literal{Kind: sql.StringLiteral, Text: text}})
		}
	}
	if u.Snapshot != nil {
		set("snapshot", strconv.FormatBool(*u.Snapshot))
	}
	// Such a client may lack rows. One that resumes is taken at its word.
	if slices.ContainsFunc(statement.Options, func(o sql.Option) bool { return o.Name == "snapshot" || o.Name == "after" }) {
		u.Compact = false
	}
	set("markers", "true")
	set("interval", u.Interval)
	set("after", u.After)
	return statement, nil
}

// follower reads a subscription as JSON.
type follower struct {
	*session.Subscription
	encoder
	durable bool
	compact bool
	before  value.Row // of the update that is being read
}

func follow(ctx context.Context, own *session.Session, u subject) (_ *follower, err error) {
	defer func() { err = within(u.SQL, err) }()
	statement, err := u.statement()
	if err != nil {
		return nil, err
	}
	p, err := own.Prepare(ctx, statement, nil)
	if err != nil {
		return nil, err
	}
	args, err := arguments(u.Params, p.Params, own.Zone())
	if err != nil {
		return nil, err
	}
	live, err := own.Subscribe(ctx, p, args)
	if err != nil {
		return nil, err
	}
	if err := own.Sync(); err != nil {
		live.Close(false)
		return nil, err
	}
	return &follower{
		Subscription: live, encoder: encoder{fields: live.Fields, zone: own.Zone()},
		durable: p.Durable(), compact: u.Compact && !p.Durable() && !live.Events(),
	}, nil
}

// appendDescription appends the members that tell a client what it has subscribed to.
func (f *follower) appendDescription(dst []byte, key []int) []byte {
	dst = f.appendColumns(append(dst, `"columns":`...))
	dst = appendJSON(append(dst, `,"key":`...), key)
	dst = strconv.AppendBool(append(dst, `,"events":`...), f.Events())
	return strconv.AppendBool(append(dst, `,"durable":`...), f.durable)
}

// part is some or all of one commit.
type part struct {
	reset    bool   // the commit replaces the result
	changes  []byte // JSON objects, with commas between
	count    int
	position string // set if the commit ends here
}

func (p *part) empty() bool { return !p.reset && p.count == 0 && p.position == "" }

// read fills p, and uses its space again.
func (f *follower) read(p *part) error {
	*p = part{changes: p.changes[:0]}
	return f.Read(func(item feed.Item) bool {
		switch item.Op {
		case feed.Reset:
			p.reset = true
		case feed.Commit:
			p.position = item.Position
		case feed.Before:
			f.before = item.Row
		default:
			p.changes = f.appendChange(appendComma(p.changes, p.count), item)
			p.count++
		}
		return p.position == "" && len(p.changes) < partBytes
	})
}

func (f *follower) appendChange(dst []byte, item feed.Item) []byte {
	dst = append(append(dst, `{"op":"`...), item.Op...)
	switch {
	case f.compact && item.Op == feed.Delete:
		dst = f.appendKey(append(dst, `","key":`...), item.Row)
	case f.compact && item.Op == feed.Update:
		dst = f.appendKey(append(dst, `","key":`...), f.before)
		dst = f.appendDifference(append(dst, `,"set":`...), f.before, item.Row)
	case item.Op == feed.Update:
		dst = f.appendRow(append(dst, `","old":`...), f.before.Get)
		dst = f.appendRow(append(dst, `,"row":`...), item.Row.Get)
	default:
		dst = f.appendRow(append(dst, `","row":`...), item.Row.Get)
	}
	return append(dst, '}')
}

// appendKey appends the whole row if the query shows no key.
func (f *follower) appendKey(dst []byte, row value.Row) []byte {
	key := f.Key()
	if key == nil {
		return f.appendRow(dst, row.Get)
	}
	dst = append(dst, '[')
	for i, slot := range key {
		dst = f.appendValue(appendComma(dst, i), row.Get(slot), f.fields[slot].Type)
	}
	return append(dst, ']')
}

// appendDifference appends the columns that have changed, by their numbers.
func (f *follower) appendDifference(dst []byte, old, next value.Row) []byte {
	dst = append(dst, '{')
	start := len(dst)
	for slot, field := range f.fields {
		if v := next.Get(slot); v != old.Get(slot) {
			dst = strconv.AppendInt(append(appendComma(dst, len(dst)-start), '"'), int64(slot), 10)
			dst = f.appendValue(append(dst, `":`...), v, field.Type)
		}
	}
	return append(dst, '}')
}

package link

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/lineage"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

const (
	// maxStatements is more than a link has sets of columns that change together, as a rule.
	maxStatements = 256
	// maxTries is how often a transaction is tried that meets deadlocks, before the connection is given up.
	maxTries = 20
)

// store is a lane's way to the data, for one goroutine.
type store struct {
	*session.Session
	*lane
	statements map[string]*session.Prepared
}

func (l *lane) newStore() *store {
	s := &store{Session: l.post.Session(), lane: l, statements: map[string]*session.Prepared{}}
	_ = s.Configure("TimeZone", l.link.Zone) // it was loaded when the link was made
	s.NameParts()
	return s
}

// transact commits what some work does, which may be tried again. It fails if a relation is not as the ends have agreed.
func (s *store) transact(ctx context.Context, work func() error) (err error) {
	for range maxTries {
		err = s.Transact(ctx, func() error {
			if s.outdated() {
				return errAgain
			}
			return work()
		})
		if s.outdated() {
			return errAgain
		} else if ctx.Err() != nil || !sqlerr.Is(err, sqlerr.DeadlockDetected) && !sqlerr.Is(err, sqlerr.SerializationFailure) {
			break
		}
	}
	return err
}

// prepared returns the statement that it has by a name, or else that of a text.
func (s *store) prepared(name, text string, types ...value.Type) (p *session.Prepared, err error) {
	if p = s.statements[name]; p != nil {
		return p, nil
	} else if len(s.statements) == maxStatements {
		clear(s.statements)
	}
	if p, err = s.Statement(text, types...); err == nil {
		s.statements[name] = p
	}
	return p, err
}

// held is what is at a key that has been locked.
type held struct {
	state
	row, tombstone value.Row // at most one
}

func (s *store) hold(g *cargo, key []value.Value) (h held, err error) {
	keyed := g.row(key)
	if h.row, err = s.Lock(g.ID, keyed); err != nil || h.row != "" {
		h.state = state{g.values(h.row), g.version(h.row, s.site)}
		return h, err
	}
	if h.tombstone, err = s.Lock(g.Versions.Tombstones, value.Pack(g.Key(keyed)...)); h.tombstone != "" {
		h.version = lineage.Of(g.Buried(h.tombstone), s.site)
	}
	return h, err
}

// peek returns the version of the row at a key, if there is one. It locks nothing.
func (s *store) peek(g *cargo, key []value.Value) (v lineage.Version, found bool, err error) {
	var b []byte
	for _, part := range g.Key(g.row(key)) {
		b = value.AppendKey(b, part)
	}
	row, err := s.Peek(g.ID, b)
	return g.version(row, s.site), row != "", err
}

// relabel gives what is held another version.
func (s *store) relabel(g *cargo, key []value.Value, h held, v lineage.Version) error {
	if h.row != "" {
		return s.Put(g.ID, h.row, g.Versioned(h.row, v.Value()))
	}
	return s.Put(g.Versions.Tombstones, h.tombstone, g.Tombstone(g.row(key), v.Value(), s.Now().UnixMicro()))
}

var errLeftOut = sqlerr.New(sqlerr.InsufficientPrivilege, "a policy or a trigger has left the write out")

// write replaces what is held with other content, under the table's constraints and the role's rights.
func (s *store) write(g *cargo, key []value.Value, h held, next state) error {
	verb, args, columns := "DELETE", slices.Clone(key), []int(nil)
	if next.values != nil && h.row == "" {
		verb, args = "INSERT", nil
	} else if next.values != nil {
		verb = "UPDATE"
	}
	for i := range next.values {
		if g.writes(i) && (h.row == "" || i >= g.keys && !same(h.values[i], next.values[i])) {
			args, columns = append(args, next.values[i]), append(columns, i)
		}
	}
	if verb == "UPDATE" && columns == nil { // only the form of its key differs
		return s.relabel(g, key, h, next.version)
	}
	name := append([]byte(verb), byte(g.number))
	for _, i := range columns {
		name = append(name, byte(i), byte(i>>8))
	}
	p := s.statements[string(name)]
	if p == nil {
		text, types := g.statement(verb, columns)
		var err error
		if p, err = s.prepared(string(name), text, types...); err != nil {
			return err
		}
	}
	count, err := s.Carry(p, args, session.Carried{Held: h.row, Version: next.version.Value(), Quiet: !s.link.Accepted()})
	if err == nil && count == 0 {
		return errLeftOut
	}
	return err
}

// statement returns the text that writes some columns, and its parameters: any key, and then those.
func (g *cargo) statement(verb string, columns []int) (text string, types []value.Type) {
	if verb != "INSERT" {
		types = g.types(g.keys)
	}
	var names, params []string
	for _, i := range columns {
		types = append(types, g.column(i).Type.Plain())
		names, params = append(names, g.column(i).Name), append(params, fmt.Sprint("$", len(types)))
	}
	switch verb {
	case "INSERT":
		return fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE VALUES (%s)", g.Quoted(), quoteAll(names), strings.Join(params, ", ")), types
	case "UPDATE":
		for i, name := range names {
			params[i] = sql.QuoteIdentifier(name) + " = " + params[i]
		}
		return fmt.Sprintf("UPDATE %s SET %s WHERE %s", g.Quoted(), strings.Join(params, ", "), g.keyTest()), types
	}
	return fmt.Sprintf("DELETE FROM %s WHERE %s", g.Quoted(), g.keyTest()), types
}

// types returns those of the first columns that travel.
func (g *cargo) types(count int) (types []value.Type) {
	for i := range count {
		types = append(types, g.column(i).Type.Plain())
	}
	return types
}

func (g *cargo) keyTest() string {
	tests := make([]string, g.keys)
	for i := range tests {
		tests[i] = fmt.Sprintf("%s = $%d", sql.QuoteIdentifier(g.column(i).Name), i+1)
	}
	return strings.Join(tests, " AND ")
}

// may reports whether the role may read, or update, the row that is held. For a tombstone, which no policy can judge,
// that is whether it may read, or delete, every row.
func (s *store) may(privilege catalog.Privilege, g *cargo, key []value.Value, h held) (bool, error) {
	rights, locking := s.Rights(), ""
	if privilege == catalog.Update && h.row == "" {
		privilege = catalog.Delete
	} else if privilege == catalog.Update {
		locking = " FOR UPDATE"
	}
	if !rights.May(privilege, g.Access) || !rights.Restricted(g.Relation) {
		return rights.May(privilege, g.Access), nil
	} else if h.row == "" || !rights.May(catalog.Select, g.Access) {
		return false, nil
	}
	text := "SELECT FROM " + g.Quoted() + " WHERE " + g.keyTest() + locking
	p, err := s.prepared(text, text, g.types(g.keys)...)
	if err != nil {
		return false, err
	}
	count, err := s.Run(p, key, nil)
	return count > 0, err
}

// wanted reports whether the row at a key is of interest to this lane, and to any other that brings rows here.
func (s *store) wanted(g *cargo, key []value.Value) (here, elsewhere bool, err error) {
	c := s.Catalog()
	for _, r := range c.Links(g.ID) {
		for _, in := range r.Link.Interests {
			if in.Relation != g.ID || r.Link.Accepted() || !r.Link.Pull {
				continue
			}
			text := fmt.Sprintf("SELECT FROM %s WHERE %s AND (%s\n)", in.Source(c), g.keyTest(), in.Test(c, (*catalog.Relation).Quoted))
			p, err := s.prepared(text, text, g.types(g.keys)...)
			if err != nil {
				return false, false, err
			}
			count, err := s.Run(p, key, nil)
			if err != nil {
				return false, false, err
			}
			own := r.ID == s.record.ID && in.Priority == s.priority
			here, elsewhere = here || count > 0 && own, elsewhere || count > 0 && !own
		}
	}
	return here, elsewhere, nil
}

// evict removes a row that the far side no longer counts as of interest, unless it has only moved to another interest.
// It leaves no tombstone, so nothing is deleted elsewhere.
func (s *store) evict(g *cargo, key []value.Value, h held) error {
	if here, elsewhere, err := s.wanted(g, key); err != nil || elsewhere && !here {
		return err
	}
	return s.Put(g.ID, h.row, "")
}

package session

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/memory"
	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Drill is a subscription that is to run on the site at the other end of a link.
type Drill struct {
	Subject string // a query or a name
	At      int    // where that is in the statement, for the positions of errors
	Zone    *time.Location
	Params  []value.Type
	Start   bool // else it is only described

	Args    []value.Value
	Options map[string]string // of SUBSCRIBE
	Allowed func() error      // reports whether the watcher may still use the link; any goroutine may call it
	Memory  *memory.Gauge
}

// Drilled is the other site's answer.
type Drilled struct {
	Params []value.Type
	Fields []value.Field
	Reader Reader // if it was started
}

// linkOption is the option of SUBSCRIBE that makes it a drill-down.
const linkOption = "link"

func namesLink(o sql.Option) bool { return o.Name == linkOption }

func drills(statement sql.Statement) bool {
	s, ok := core(statement).(*sql.Subscribe)
	return ok && slices.ContainsFunc(s.Options, namesLink)
}

// planDrill asks the other site for the types. The plan has no catalog, and so is never current: this site cannot know if it is.
func (s *Session) planDrill(ctx context.Context, p *Prepared) (*planned, error) {
	if _, explained := p.statement.(*sql.Explain); explained {
		return nil, sqlerr.Unsupported("EXPLAIN of a subscription through a link").WithHint("Run it on the other site.")
	}
	s.ctx, s.confirmed = ctx, false
	if err := s.confirmFor(p.statement); err != nil {
		return nil, err
	}
	answer, err := s.askThroughLink(p, Drill{})
	if err != nil {
		return nil, err
	}
	bound := &plan.Statement{Params: answer.Params, Fields: answer.Fields}
	return &planned{statement: bound, settings: s.settings, definition: new(catalog.Definition)}, nil
}

func (s *Session) drill(p *Prepared, args []value.Value, listening bool) (*Subscription, error) {
	if listening {
		return nil, sqlerr.Unsupported("listening through a link").WithHint("Use Subscribe.")
	}
	options := option.Read(core(p.statement).(*sql.Subscribe).Options, p.Params, args)
	d := Drill{Start: true, Args: args, Options: options.Texts()}
	options.Text(linkOption)
	delete(d.Options, linkOption)
	options.Duration("interval", 0) // the other site reads them again, but a mistake is better found here
	options.Bool("markers", false)
	options.Bool("snapshot", true)
	var err error
	if after, given := options.Text("after"); given {
		_, err = feed.ParsePosition(after)
	}
	if err := cmp.Or(err, options.Err()); err != nil {
		return nil, err
	}
	answer, err := s.askThroughLink(p, d)
	if err != nil {
		return nil, err
	} else if !value.SameTypes(answer.Fields, p.planned.statement.Fields) {
		answer.Reader.Close(false)
		return nil, errResultChanged
	}
	return &Subscription{Fields: answer.Fields, reader: answer.Reader}, nil
}

// askThroughLink completes d from a statement, and puts it to the other site.
func (s *Session) askThroughLink(p *Prepared, d Drill) (*Drilled, error) {
	statement := core(p.statement).(*sql.Subscribe)
	link, err := s.findLink(statement.Options[slices.IndexFunc(statement.Options, namesLink)])
	if err != nil {
		return nil, err
	}
	if q, name := statement.Query, statement.Name; q != nil {
		d.Subject, d.At = q.Source, q.Pos
	} else {
		d.Subject, d.At = sql.QuoteName(name.Schema, name.Name), name.Pos
	}
	d.Zone, d.Params, d.Memory, d.Allowed = s.Zone(), p.Params, s.db.memory, s.permitLink(link)
	if err := cmp.Or(s.standing().void, d.Allowed()); err != nil {
		return nil, err
	}
	conn, err := s.reachRelay(link.ID)
	if err != nil {
		return nil, err
	}
	return s.db.config.Links.Drill(s.ctx, conn, d)
}

// findLink takes a name as heddle.links shows it, or as SQL writes it.
func (s *Session) findLink(o sql.Option) (*catalog.Relation, error) {
	written, ok := o.Value.(*sql.Literal)
	if !ok || written.Kind != sql.StringLiteral {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "option %q must be a name, written out", linkOption).At(o.Pos).
			WithHint("It decides the columns, so it cannot be a parameter.")
	}
	c, path := s.db.engine.Catalog(), s.searchPath()
	found := []*catalog.Relation{c.Lookup(path, "", written.Text), c.Lookup(nil, catalog.HeddleSchema, written.Text)}
	if parsed, err := sql.ParseSubject(written.Text); err == nil && parsed.Query == nil {
		found = append(found, c.Lookup(path, parsed.Name.Schema, parsed.Name.Name))
	}
	for _, r := range found {
		if r != nil && r.Link != nil && s.db.config.Links != nil {
			return r, nil
		}
	}
	return nil, sqlerr.New(sqlerr.UndefinedObject, "link %q does not exist", written.Text).At(written.Pos).
		WithHint("See heddle.links. A link is seen here once it is committed.")
}

// permitLink returns the test of whether the session's present role may use a link, under whatever catalog is then committed.
func (s *Session) permitLink(link *catalog.Relation) func() error {
	e, who, login := s.db.engine, s.settings.identity, s.login
	return func() error {
		c := e.Catalog()
		r, rights := c.Relation(link.ID), c.Rights(who.role)
		switch {
		case r == nil:
			return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "link %q has been dropped", link.Name)
		case !c.Rights(who.login).MayBecome(who.role) || who.login != login && !c.Rights(login).Superuser:
			return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to act as role %q", rights.Name)
		}
		return cmp.Or(rights.Check(catalog.Usage, r), rights.CheckSchema(catalog.Usage, r.Schema))
	}
}

// reachRelay connects to the owner, which has the link's connections.
func (s *Session) reachRelay(link catalog.ID) (io.ReadWriteCloser, error) {
	who, c := visitor{Link: link}, s.db.cluster
	if t := s.db.tenure.Load(); t.owned {
		near, far := net.Pipe()
		go t.receive(t.life, who, far)
		return near, nil
	}
	_, owner := c.look()
	conn, err := c.dial(s.ctx, c.while(fact{owner, true}), owner, visitService)
	if err != nil {
		return nil, cmp.Or(context.Cause(s.ctx), error(errNoOwner))
	} else if who.introduce(conn) != nil {
		_ = conn.Close() // it has failed already
		return nil, errNoOwner
	}
	return conn, nil
}

// SessionAs returns a new session that has a role, with the settings that the role would log in with.
func (p *Post) SessionAs(role catalog.RoleID) (*Session, error) {
	s := p.tenure.pinnedSession(role)
	settings := p.Engine().Catalog().Rights(role).Settings
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if err := s.Configure(name, settings[name]); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

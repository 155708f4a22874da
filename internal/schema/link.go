package schema

import (
	"cmp"
	"crypto/rand"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

const (
	// maxInterests keeps a link's first message, and the plan of its outbox, small.
	maxInterests = 256
	// maxLanes bounds the priorities of a link, each of which has a connection.
	maxLanes = 8
	// leastBandwidth leaves room for the signs of life.
	leastBandwidth = 256
)

// Proposal is a link as its creator has told the far side of it. It is a statement that has no text.
type Proposal struct {
	sql.Text
	catalog.Link // but for its Interests
	Name         string
	Wanted       []sql.Interest
	Inbound      []bool // for each of Wanted
	Renumber     bool   // this site too is to take a block of identity numbers
}

// Withdrawal tells the far side that a link has been dropped. It is a statement too.
type Withdrawal struct {
	sql.Text
	Peer, Name string
	Salt       uint32
}

func (e *Editor) createLink(s *sql.CreateLink) error {
	if !e.rights().Superuser {
		return denied("must be superuser to create a link")
	}
	d, was, err := e.draftQuery(s.Name, catalog.LinkKind, s.OrReplace, s.IfNotExists)
	if d == nil {
		return err
	}
	options := option.Read(s.Options, nil, nil)
	d.Link = &catalog.Link{Salt: newSalt()}
	if was != nil {
		d.Link.Salt = was.Link.Salt
	}
	discard := options.Bool("discard", false)
	if err := cmp.Or(d.setAddress(s.URL, &options), d.setTerms(&options), d.setViewer(&options), options.Err()); err != nil {
		return err
	}
	if err := e.createMissing(d.Relation, s.Interests); err != nil {
		return err
	} else if was == nil && e.catalog().Lookup(nil, d.Schema, d.Name) != nil {
		return nameTaken(d.Name).At(s.Name.Pos).WithHint("Give the link a name other than those of its relations.")
	}
	if err := d.setInterests(s.Interests, nil, was); err != nil {
		return err
	}
	return d.saveLink(was, discard, d.Link.Push)
}

func (d *draft) setAddress(written *sql.Literal, options *option.List) error {
	password, _ := options.Text("password")
	address, err := url.Parse(written.Text)
	if err != nil || address.Scheme != "postgres" && address.Scheme != "postgresql" || address.Host == "" ||
		strings.Contains(address.Path+address.Fragment, "@") { // a part of the password would be shown as the address
		return sqlerr.New(sqlerr.InvalidParameterValue, "the address of a link must be a URL").At(written.Pos).
			WithHint("Write postgres://user:password@host:port/heddle, with any special character of the password escaped as %%XX.")
	}
	d.Link.Address = address.Host
	d.Duty = &catalog.Duty{Kind: string(catalog.LinkKind), Secrets: map[string]string{"url": written.Text, "password": password}}
	return nil
}

func (d *draft) setTerms(options *option.List) error {
	l := d.Link
	invalid := func(name, hint string) error {
		text, _ := options.Text(name)
		return sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for option %q: %q", name, text).
			At(options.Position(name)).WithHint("%s", hint)
	}
	l.Zone, l.Interval, l.Bandwidth = d.editor.Zone.String(), options.Duration("interval", 0), options.Bytes("bandwidth", 0)
	l.MaxLag, l.MaxBytes = options.Duration("max_lag", defaultMaxLag), int(options.Bytes("max_queue", defaultMaxQueue))
	direction, _ := options.Text("direction")
	conflict, _ := options.Text("conflict")
	block, numbered := options.Text("id_block")
	direction = cmp.Or(strings.ToLower(direction), "both")
	l.Push, l.Pull = direction != "pull", direction != "push"
	l.Block, _ = strconv.Atoi(block) // it is 0 after an error
	switch {
	case !slices.Contains([]string{"both", "pull", "push"}, direction):
		return invalid("direction", "It is both, pull or push.")
	case l.Bandwidth != 0 && l.Bandwidth < leastBandwidth:
		return invalid("bandwidth", "It is the bytes that may be sent each second, and at least "+strconv.Itoa(leastBandwidth)+".")
	case numbered && l.Block < 1:
		return invalid("id_block", "It is a whole number from 1.")
	}
	l.Conflict = cmp.Or(strings.ToLower(conflict), catalog.LatestWins)
	if slices.Contains([]string{catalog.LatestWins, catalog.LocalWins, catalog.RemoteWins}, l.Conflict) {
		return nil
	}
	resolver := d.editor.resolver(conflict)
	if resolver == nil {
		return invalid("conflict", "It is latest, local, remote, or the name of a function that RETURNS trigger.")
	}
	l.Conflict, l.Resolver = "", resolver.ID
	return nil
}

// setViewer lets the far side drill down, if the options name a role for that.
func (d *draft) setViewer(options *option.List) error {
	name, given := options.Text("drill_down")
	if !given {
		return nil
	}
	role := d.editor.catalog().RoleNamed(name)
	if role == nil {
		return sqlerr.From(catalog.NoRole(name)).At(options.Position("drill_down")).
			WithHint("drill_down names the role of this site that the far side's subscriptions run as.")
	}
	d.Link.DrillDown, d.Link.Viewer = true, role.ID
	return nil
}

// resolver returns the function for triggers that a text names, or nil.
func (e *Editor) resolver(text string) *catalog.Relation {
	parsed, _ := sql.ParseExpr(text)
	name, ok := parsed.(*sql.ColumnRef)
	if !ok {
		return nil
	}
	for _, r := range e.catalog().Routines(e.Path, name.Table, name.Name) {
		if r.Routine.Trigger {
			return r
		}
	}
	return nil
}

// createMissing makes the relations that only the far side has, as it describes them.
func (e *Editor) createMissing(link *catalog.Relation, interests []sql.Interest) error {
	var missing []sql.QualifiedName
	for _, in := range interests {
		name := sql.QualifiedName{Schema: in.Name.Schema, Name: in.Name.Name}
		if e.catalog().Lookup(e.Path, name.Schema, name.Name) == nil && !slices.Contains(missing, name) {
			missing = append(missing, name)
		}
	}
	if missing == nil {
		return nil
	} else if e.Describe == nil {
		return catalog.Undefined(missing[0].Schema, missing[0].Name)
	}
	statements, err := e.Describe(e.Context, link, missing)
	for i := 0; i < len(statements) && err == nil; i++ {
		_, err = e.execute(statements[i])
	}
	return err
}

// accept makes or changes this end of another site's link. It asks for no right but to read what is to be sent.
func (e *Editor) accept(p *Proposal) error {
	was, err := e.accepted(p.Peer, p.Name)
	if err != nil {
		return err
	}
	if was != nil && was.Link.Salt != p.Salt {
		if err := e.dropRelations([]*catalog.Relation{was}, false); err != nil {
			return err
		}
		was = nil
	}
	r := was
	if was == nil {
		if err := e.checkSubscriptionLimit(); err != nil {
			return err
		}
		r = &catalog.Relation{ID: e.newID(), Schema: catalog.HeddleSchema, Name: AcceptedName(p.Peer, p.Name), Kind: catalog.LinkKind}
		r.Owner, r.Duty = e.Role, &catalog.Duty{Kind: string(catalog.LinkKind)}
	}
	d := e.draft(r)
	d.Link = new(p.Link)
	if e.Zone, err = value.LoadZone(p.Zone); err != nil {
		return err
	} else if err := d.setInterests(p.Wanted, p.Inbound, was); err != nil {
		return err
	}
	return d.saveLink(was, true, p.Renumber)
}

// AcceptedName is that of the far end of a link, in the system's schema.
func AcceptedName(peer, link string) string { return peer + "/" + link }

// accepted returns the end of another site's link, or nil.
func (e *Editor) accepted(peer, name string) (*catalog.Relation, error) {
	r := e.catalog().Lookup(nil, catalog.HeddleSchema, AcceptedName(peer, name))
	if r != nil && (r.Link == nil || r.Owner != e.Role) {
		return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "link %q of site %q has connected before as another role", name, peer).
			WithHint("On the far side, DROP LINK %s.", r.Quoted())
	}
	return r, nil
}

func (e *Editor) withdraw(w *Withdrawal) error {
	r, err := e.accepted(w.Peer, w.Name)
	if r == nil || r.Link.Salt != w.Salt {
		return err
	}
	return e.dropRelations([]*catalog.Relation{r}, false)
}

func (d *draft) setInterests(written []sql.Interest, inbound []bool, was *catalog.Relation) error {
	l := d.Link
	if len(written) > maxInterests {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a link can have at most %d interests", maxInterests)
	}
	for i, w := range written {
		in, err := d.interest(w)
		if err != nil {
			return err
		}
		if in.Demand, err = d.demand(w, d.editor.catalog().Relation(in.Relation), written); err != nil {
			return err
		}
		in.Inbound, in.Salt = inbound != nil && inbound[i], newSalt()
		l.Interests = append(l.Interests, in)
	}
	earlier := d.lasting(was)
	for i := range l.Interests {
		in := &l.Interests[i]
		for _, other := range slices.Concat(l.Interests[:i], earlier) {
			if other.Relation == in.Relation && other.Priority == in.Priority && other.Inbound == in.Inbound && other.OnDemand == in.OnDemand {
				in.Salt = other.Salt
			}
		}
	}
	if len(l.Lanes()) > maxLanes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a link can have at most %d different priorities", maxLanes)
	}
	return nil
}

// lasting returns the interests of a link's earlier definition whose outboxes can go on. One that takes on its first
// partitioned table cannot, since it must then be kept in parts.
func (d *draft) lasting(was *catalog.Relation) []catalog.Interest {
	c := d.editor.catalog()
	if was == nil || was.Link.Push != d.Link.Push || was.Link.Pull != d.Link.Pull {
		return nil
	}
	lasting := slices.Clone(was.Link.Interests)
	for _, outbox := range c.Outboxes(was.ID) {
		if !outbox.Merged && slices.ContainsFunc(d.Link.Interests, func(in catalog.Interest) bool {
			return !in.Inbound && in.Outbox(c) == *outbox.Outbox && c.Relation(in.Relation).Partitioned()
		}) {
			lasting = slices.DeleteFunc(lasting, func(in catalog.Interest) bool { return in.Outbox(c) == *outbox.Outbox })
		}
	}
	return lasting
}

func (d *draft) interest(w sql.Interest) (in catalog.Interest, err error) {
	e := d.editor
	r, err := e.lookup(w.Name, "", false)
	if err != nil {
		return in, err
	} else if err := d.checkCarried(r); err != nil {
		return in, sqlerr.From(err).At(w.Name.Pos)
	}
	if w.Where.Expr == nil {
		w.Where.Source = "true"
		w.Where.Expr, _ = sql.ParseExpr(w.Where.Source)
	}
	in = catalog.Interest{Relation: r.ID, Schema: w.Name.Schema, Name: w.Name.Name, Priority: w.Priority}
	if in.Where, err = e.shaper().DefinePolicy(r, w.Where); err != nil {
		return in, err
	}
	if sql.HasQuery(w.Where.Source) || slices.ContainsFunc(in.Where.Uses[1:], func(u catalog.Use) bool { return !u.Called && u.Schema != "" }) {
		return in, sqlerr.Unsupported("a subquery, or a variable with its schema, in the WHERE of a link").At(w.Where.Expr.Position()).
			WithHint("Both sites must come to the same answer. Use the row's columns and variables, or link a view.")
	}
	return in, nil
}

// checkCarried reports whether the link can carry a relation.
func (d *draft) checkCarried(r *catalog.Relation) error {
	l, e := d.Link, d.editor
	switch noun := r.Noun(); {
	case noun != catalog.Table && noun != catalog.Stream && noun != catalog.View && noun != catalog.MaterializedView:
		return sqlerr.New(sqlerr.WrongObjectType, "%q is not a table, a stream or a view", r.Name).WithHint("It is a %s.", noun)
	case noun == catalog.Table && !r.HasPrimaryKey():
		return sqlerr.New(sqlerr.InvalidTableDefinition, "table %q has no primary key, by which sites could tell its rows apart", r.Name)
	case r.Query != nil && !l.Sends():
		return sqlerr.New(sqlerr.WrongObjectType, "%s %q can be sent over a link, but not written by one", noun, r.Name).
			WithHint("Change the link's direction.")
	case noun == catalog.View:
		if bound, err := e.keeper().Query(r.Query); err != nil {
			return err
		} else if plan.Remembers(bound.Root) || plan.Events(bound.Root) {
			return sqlerr.Unsupported("linking a plain view over a stream").WithHint("Make it a materialized view, or a derived stream.")
		}
	}
	if l.Sends() {
		return e.rights().Check(catalog.Select, r)
	}
	return e.rights().Check(catalog.Insert|catalog.Update|catalog.Delete, r)
}

// saveLink puts a link in the catalog with all that it needs, unless it is there as it is.
func (d *draft) saveLink(was *catalog.Relation, discard, renumber bool) error {
	e := d.editor
	if e.catalog().Site() == "" {
		if err := e.apply(&catalog.Change{Site: "site-" + strings.ToLower(rand.Text()[:siteLetters])}); err != nil {
			return err
		}
	}
	for _, in := range d.Link.Interests {
		if err := e.keepVersions(e.catalog().Relation(in.Relation)); err != nil {
			return err
		}
		if r := e.catalog().Relation(in.Relation); renumber && e.rights().May(catalog.Insert, r.Access) {
			if err := e.takeBlock(r, d.Link.Block); err != nil {
				return err
			}
		}
	}
	if err := d.keepKeys(was); err != nil {
		return err
	}
	if was != nil && sameLink(was.Link, d.Link) && maps.Equal(was.Duty.Secrets, d.Duty.Secrets) {
		return nil
	} else if err := e.put(append(d.sequences, d.Relation)...); err != nil {
		return err
	} else if err := e.keepOutboxes(d.Relation, was, discard); err != nil {
		return err
	}
	return e.retireKeys(was, d.Link)
}

// siteLetters makes it unlikely that any two of a million sites without a name draw the same.
const siteLetters = 10

func sameLink(a, b *catalog.Link) bool {
	x, y := *a, *b
	x.Interests, y.Interests = nil, nil
	return reflect.DeepEqual(x, y) && slices.EqualFunc(a.Interests, b.Interests, func(p, q catalog.Interest) bool {
		same := p.Where.Equal(q.Where)
		p.Where, q.Where = nil, nil
		return same && p == q
	})
}

package schema

import (
	"slices"
	"strconv"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// defaultMaxKeys is some tens of megabytes of the rows that reference data has.
	defaultMaxKeys, mostKeys = 100_000, 10_000_000
	// defaultMaxAge is what people will wait for a change to reference data. Less than leastAge would not be kept to.
	defaultMaxAge, leastAge = 5 * time.Minute, time.Second
	// defaultMaxWait outlasts most outages, yet one key that always fails does not stop a stream for good.
	defaultMaxWait = time.Hour
)

func (e *Editor) createForeignTable(s *sql.CreateConnector) error {
	d, err := e.newTable(s.Table)
	if d == nil {
		return err
	}
	if err := checkForeignColumns(s.Table); err != nil {
		return err
	}
	if err := d.addColumns(s.Table.Columns); err != nil {
		return err
	}
	if err := d.addConstraints(s.Table.Constraints); err != nil {
		return err
	}
	if err := d.cacheByKey(catalog.Cache{Foreign: true}); err != nil {
		return err
	}
	d.Duty, d.Connector = &catalog.Duty{Kind: s.System.Text}, &catalog.Connector{}
	return d.saveConnector(nil, s.Options)
}

// checkForeignColumns refuses all that only a write would act on.
func checkForeignColumns(t *sql.CreateTable) error {
	only := func(at int) error {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "a foreign table has only types, NOT NULL and a primary key").At(at).
			WithDetail("Its rows are as its source has them.")
	}
	for _, c := range t.Columns {
		if _, serial := serialTypes[c.Type.Name]; serial || c.Identity != nil || c.Default.Expr != nil || c.Generated.Expr != nil {
			return only(c.Name.Pos)
		}
	}
	if i := slices.IndexFunc(t.Constraints, func(c sql.Constraint) bool { return c.Kind != sql.PrimaryKey }); i >= 0 {
		return only(t.Constraints[i].Pos)
	} else if len(t.Constraints) == 0 {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "a foreign table needs a primary key").At(t.Name.Pos).
			WithHint("Its rows are looked up by that. Add PRIMARY KEY (column, ...).")
	}
	return nil
}

// cacheByKey has the rows of a table with a primary key fetched when they are first wanted. It makes the table's roster.
func (d *draft) cacheByKey(cache catalog.Cache) error {
	e := d.editor
	taken := func(name string) bool { return e.catalog().Lookup(nil, catalog.HeddleSchema, name) != nil }
	roster := &catalog.Relation{
		ID: e.newID(), Schema: catalog.HeddleSchema, Name: freeName(taken, "keys", d.Name), Kind: catalog.Table, Roster: true,
		Access: catalog.Access{Owner: catalog.Administrator},
	}
	key := catalog.Index{ID: e.newID(), Unique: true}
	for slot, part := range d.Indexes[0].Parts {
		c := d.Columns[part.Slot]
		if slices.ContainsFunc(catalog.EntryColumns, func(own catalog.Column) bool { return own.Name == c.Name }) {
			return sqlerr.New(sqlerr.ReservedName, "a column of the key of %q cannot be called %q", d.Name, c.Name)
		}
		roster.Columns = append(roster.Columns, catalog.Column{Name: c.Name, Type: c.Type.Plain(), NotNull: true})
		key.Parts = append(key.Parts, catalog.IndexPart{Slot: slot})
	}
	roster.Columns, roster.Indexes = append(roster.Columns, catalog.EntryColumns...), []catalog.Index{key}
	cache.Roster, d.Cache = roster.ID, &cache
	return e.put(roster)
}

// limitCache reads the options that every foreign table has.
func (d *draft) limitCache(options *option.List) error {
	cache := *d.Cache
	cache.MaxKeys, cache.MaxAge = defaultMaxKeys, options.Duration("max_age", defaultMaxAge)
	cache.MaxWait, d.Cache = options.Duration("max_wait", defaultMaxWait), &cache
	invalid := func(name, reason string) error {
		return sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for option %q: %s", name, reason).At(options.Position(name))
	}
	if text, given := options.Text("max_keys"); given {
		var err error
		if cache.MaxKeys, err = strconv.Atoi(text); err != nil || cache.MaxKeys < 1 || cache.MaxKeys > mostKeys {
			return invalid("max_keys", "it must be a whole number from 1 to "+strconv.Itoa(mostKeys))
		}
	}
	if cache.MaxAge < leastAge {
		return invalid("max_age", "it must be at least 1 second")
	}
	return nil
}

package connector

import (
	"cmp"
	"net/url"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/sql"
)

// postgresConfig reads the options that say how to reach a PostgreSQL. Its connections write values as text that Heddle
// reads back exactly. It is nil after a fault.
func (o *options) postgresConfig() *pgconn.Config {
	o.required("url")
	text, password := o.secret("url"), o.secret("password")
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "postgres" && address.Scheme != "postgresql" || address.Host == "" && !address.Query().Has("host") {
		o.refuse("url", "it must be like postgres://user:password@host:5432/database, with any special character in %%-encoding")
		return nil
	}
	config, err := pgconn.ParseConfig(text)
	if err != nil { // which quotes the URL
		o.refuse("url", "one of its parameters is not valid, or names a file that cannot be read")
		return nil
	}
	o.hide(config.Password)
	config.Password, config.ConnectTimeout = cmp.Or(password, config.Password), cmp.Or(config.ConnectTimeout, defaultTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "heddle "+o.relation.Name)
	for name, setting := range map[string]string{
		"client_encoding": "UTF8", "DateStyle": "ISO", "IntervalStyle": "postgres", "TimeZone": "UTC",
		"extra_float_digits": "3", "bytea_output": "hex",
	} {
		config.RuntimeParams[name] = setting
	}
	return config
}

// postgresName reads the text of the option table.
func (o *options) postgresName(text string) pgx.Identifier {
	name, err := sql.ParseName(text)
	if err != nil {
		o.refuse("table", "it must be a name, perhaps with a schema")
	}
	if name.Schema == "" {
		return pgx.Identifier{name.Name}
	}
	return pgx.Identifier{name.Schema, name.Name}
}

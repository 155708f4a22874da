package sql

import (
	"strings"
	"testing"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// In each case, ‸ marks where the error points.
func TestEPLIsExplained(t *testing.T) {
	for marked, feature := range map[string]string{
		"‸@Name('a') select * from Tick":                               "an annotation",
		"SELECT 'a b'; ‸create window W#time(1 min) as Tick; SELECT 1": "a named window",
		"‸create schema Tick (symbol string)":                          "CREATE SCHEMA for",
		"‸create objectarray schema Tick as (symbol string)":           "CREATE SCHEMA for",
		"‸create context C partition by symbol from Tick":              "a context",
		"‸context C select count(*) from Tick":                         "a context",
		"create table T (k text primary key, n ‸count(*))":             "an aggregate as",
		"create table T (total ‸sum(int))":                             "an aggregate as",
		"‸into table T select count(*) as n from Tick":                 "INTO TABLE",
		"‸expression twice { x => x * 2 } select twice(a) from Tick":   "a declared expression",
		"‸create dataflow F BeaconSource -> a {}":                      "a data flow",
		"‸module a.b": "a module",
		"‸on Tick t merge W w where t.a = w.a when matched then delete":  "ON ... MERGE",
		"‸on Tick update W set a = 1":                                    "ON ... MERGE or UPDATE",
		"‸on Tick(a = ' merge ') delete from W":                          "ON ... DELETE",
		"‸on Tick set level = price":                                     "ON ... SET",
		"‸on Tick insert into A select * where a insert into B select *": "ON ... INSERT",
		"‸on pattern [every Tick] select * from W":                       "ON ... SELECT",
		"select ‸irstream * from Tick":                                   "ISTREAM",
		"SUBSCRIBE (select ‸rstream count(*) from Tick#length(2))":       "ISTREAM",
		"insert ‸rstream into A select * from Tick":                      "ISTREAM",
		"select * from Tick as t ‸unidirectional, News#lastevent":        "UNIDIRECTIONAL",
		"select * from Tick, ‸sql:db ['select 1']":                       "an sql:",
		"select * from Tick, ‸method:Lookup.find(symbol)":                "an sql:",
		"select * from Tick#length(2)#unique(a) ‸retain-union":           "RETAIN-UNION",
		"select * from Tick ‸for grouped_delivery(symbol)":               "a FOR clause",
		"select * from Tick where symbol ‸regexp 'A.*'":                  "REGEXP",
		"select * from Tick where symbol ‸not regexp 'A.*'":              "REGEXP",
		"create ‸constant variable int a = 1":                            "a constant",
		"select * from pattern ‸@DiscardPartialsOnMatch [every Tick]":    "an annotation on",
		"select ‸window(*) from Tick#length(2)":                          "the aggregate window",
		"select ‸maxby(price).symbol from Tick":                          "maxby",
		"select sum(a, ‸group_by: b) from Tick":                          "group_by",
		"select ‸current_timestamp() from Tick":                          "current_timestamp",
		"select ‸cast(a, int) from Tick":                                 "cast",
		"select * from Tick where at > now() - ‸5 minutes":               "a period",
		"select ‸{1, 2} from Tick":                                       "an array",
		"select * from Tick where a = ‸?:a:int":                          "? as",
		"‸// all\nselect * from Tick":                                    "a comment",
	} {
		_, err := Parse(strings.Replace(marked, "‸", "", 1))
		if !sqlerr.Is(err, sqlerr.FeatureNotSupported) {
			t.Errorf("%s: %v", marked, err)
		} else if e := sqlerr.From(err); !strings.HasPrefix(e.Message, feature) || e.Hint == "" ||
			e.Position != strings.Index(marked, "‸")+1 {
			t.Errorf("%s: %s at %d", marked, e.Message, e.Position)
		}
	}
}

func TestEPLTakesNoWords(t *testing.T) {
	for _, text := range []string{
		"SELECT istream a, rstream * 2, context, sql, regexp 'a' FROM t unidirectional, method",
		"SELECT a[sql:b[1]], @ a FROM t retain",
		"CREATE SCHEMA context",
	} {
		parseOne[Statement](t, text)
	}
	for _, text := range []string{"SELECT ) FROM t a unidirectional", "SELECT ); create window w", "CREATE SCHEMA a b"} {
		if _, err := Parse(text); !sqlerr.Is(err, sqlerr.SyntaxError) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

package demo

import (
	"context"
	"time"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/bell"
)

// exhibits give each page of the console something to show. Nobody reads the subscription, so it shows lag.
const exhibits = `
	CREATE MATERIALIZED VIEW board AS ` + boardQuery + `;
	CREATE STREAM block_trades WITH (retention = '10 minutes') AS
		SELECT at, symbol, quantity, price FROM trades WHERE quantity > 990;
	CREATE SUBSCRIPTION settlement AS SELECT * FROM block_trades WITH (max_lag = '10 minutes');
	CREATE TABLE ships (id serial PRIMARY KEY, name text NOT NULL, position geopoint);
	INSERT INTO ships (name) VALUES ('Bobbin'), ('Calico'), ('Damask'), ('Distaff'), ('Gingham'), ('Organza'),
		('Poplin'), ('Selvedge'), ('Shuttle'), ('Spindle'), ('Taffeta'), ('Worsted')`

// voyage puts each ship on a loop of its own in the North Sea, as of $1 seconds.
const voyage = `UPDATE ships SET position = geopoint(
	round((56 + sin(id * 2.4) + 0.6 * sin(id + $1::float8 / (9 + id)))::numeric, 4),
	round((3 + 2.5 * cos(id * 1.7) + 1.4 * cos(id + $1::float8 / (21 - id % 13)))::numeric, 4))`

const voyageStep = 200 * time.Millisecond

func sail(ctx context.Context, db *heddle.DB) error {
	for start := time.Now(); ; bell.Pause(ctx, voyageStep) {
		if _, err := db.Exec(ctx, voyage, time.Since(start).Seconds()); err != nil {
			return err
		}
	}
}

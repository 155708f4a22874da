package demo

import (
	"context"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/heddledb/heddle"
)

const (
	tradesPerSecond = 1000
	// keptTrades is about a minute's worth. Older ones are deleted, so the demo can run for ever.
	keptTrades = 60 * tradesPerSecond
	// expiryBatch is how many are deleted at once.
	expiryBatch = 100
	accounts    = 31
	maxQuantity = 1000
)

const schema = `
	CREATE TABLE instruments (symbol text PRIMARY KEY, sector text NOT NULL);
	CREATE TABLE trades (
		id bigint PRIMARY KEY, at timestamptz NOT NULL, symbol text NOT NULL, account int NOT NULL,
		quantity int NOT NULL, price numeric(10, 2) NOT NULL)`

var sectors = []struct {
	name    string
	symbols []string
}{
	{"cotton", []string{"BOLL", "DNIM", "MSLN"}},
	{"dyes", []string{"INDG", "MADR", "WOAD"}},
	{"looms", []string{"JACQ", "REED", "WARP"}},
	{"wool", []string{"FLCE", "MRNO", "TWED"}},
}

// market makes up trades, at prices that walk at random.
type market struct {
	db      *heddle.DB
	symbols []string
	prices  []float64
}

func openMarket(db *heddle.DB) (*market, error) {
	ctx := context.Background()
	if _, err := db.Exec(ctx, schema); err != nil {
		return nil, err
	}
	m := &market{db: db}
	for _, sector := range sectors {
		for _, symbol := range sector.symbols {
			if _, err := db.Exec(ctx, `INSERT INTO instruments VALUES ($1, $2)`, symbol, sector.name); err != nil {
				return nil, err
			}
			m.symbols, m.prices = append(m.symbols, symbol), append(m.prices, 20+180*rand.Float64())
		}
	}
	return m, nil
}

// trade commits each trade on its own. One that is late is made at once, so the rate holds on average.
func (m *market) trade(ctx context.Context, meter *meter) error {
	start := time.Now()
	for id := int64(1); ; id++ {
		time.Sleep(time.Until(start.Add(time.Duration(id) * time.Second / tradesPerSecond)))
		i := rand.IntN(len(m.symbols))
		m.prices[i] *= 1 + rand.NormFloat64()/2000
		price := strconv.FormatFloat(m.prices[i], 'f', 2, 64)
		// A guest may have taken the id.
		_, err := m.db.Exec(ctx, `INSERT INTO trades VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
			id, time.Now(), m.symbols[i], 1+rand.IntN(accounts), 1+rand.IntN(maxQuantity), price)
		if err == nil && id%expiryBatch == 0 {
			_, err = m.db.Exec(ctx, `DELETE FROM trades WHERE id <= $1`, id-keptTrades)
		}
		if err != nil {
			return err
		}
		meter.trades.Add(1)
	}
}

package bench

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/heddledb/heddle"
)

// nexmarkQuery is one query in both languages. Flink's has the form that Nexmark gives it.
type nexmarkQuery struct {
	name, work    string
	heddle, flink string // the second is empty if it is the same
	listen        func(b *testing.B, db *heddle.DB, query string) *tally
	byArrival     bool // it has windows of arrivalWindow on the clock
}

const arrivalWindow = 10 * time.Second

func (q *nexmarkQuery) flinkText() string { return cmp.Or(q.flink, q.heddle) }

// The results that several queries have.
type (
	bidRow struct {
		Auction, Bidder, Price int64
		TS                     time.Time
		Extra                  string
	}
	bidCounts      struct{ Bids, Low, Middle, High int64 }
	distinctCounts struct{ Bidders, LowBidders, MiddleBidders, HighBidders, Auctions, LowAuctions, MiddleAuctions, HighAuctions int64 }
	soldRow        struct {
		auction
		Bidder, Price int64
		BidTS         time.Time
		BidExtra      string
	}
)

// batched is some events in steps of two seconds, which is the delay that Flink is allowed for its mini-batches.
func batched(query string) string { return "(" + query + " OUTPUT ALL EVERY 2 sec)" }

// countsByPrice is a select list that counts something, and then the same in three bands of prices.
func countsByPrice(counted, name, suffix string) string {
	return fmt.Sprintf(`count(%s) AS %s, count(%[1]s) FILTER (WHERE price < 10000) AS low%[3]s,
		count(%[1]s) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle%[3]s,
		count(%[1]s) FILTER (WHERE price >= 1000000) AS high%[3]s`, counted, name, suffix)
}

var (
	countedBids = countsByPrice("*", "bids", "")
	countedAll  = countedBids + ", " + countsByPrice("DISTINCT bidder", "bidders", "_bidders") + ", " +
		countsByPrice("DISTINCT auction", "auctions", "_auctions")
)

const (
	inTime       = "a.id = b.auction AND b.ts BETWEEN a.ts AND a.expires"
	sold         = "a.*, b.bidder, b.price, b.ts AS bid_ts, b.extra AS bid_extra"
	hops         = "HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)"
	hopCounts    = "(SELECT auction, count(*) AS bids, window_start, window_end FROM " + hops + " GROUP BY auction, window_start, window_end)"
	tenSeconds   = "DESCRIPTOR(ts), INTERVAL '10' SECOND)"
	knownChannel = `CASE WHEN lower(channel) = 'apple' THEN '0' WHEN lower(channel) = 'google' THEN '1'
		WHEN lower(channel) = 'facebook' THEN '2' WHEN lower(channel) = 'baidu' THEN '3' ELSE `
	channelID = "'(&|^)channel_id=([^&]*)'"
)

// nexmark lacks q6, which Flink cannot run, and q10, whose work is to write files.
var nexmark = []nexmarkQuery{{
	name: "q0", work: "pass through", listen: tallied[bidRow],
	heddle: "SELECT auction, bidder, price, ts, extra FROM bid",
}, {
	name: "q1", work: "currency conversion",
	heddle: "SELECT auction, bidder, 0.908 * price AS euros, ts, extra FROM bid",
	listen: tallied[struct {
		Auction, Bidder int64
		Euros           float64
		TS              time.Time
		Extra           string
	}],
}, {
	name: "q2", work: "selection", listen: tallied[struct{ Auction, Price int64 }],
	heddle: "SELECT auction, price FROM bid WHERE mod(auction, 123) = 0",
}, {
	name: "q3", work: "local item suggestion",
	heddle: `SELECT name, city, state, a.id
		FROM auction(category = 10)#keepall a JOIN person(state IN ('OR', 'ID', 'CA'))#keepall p ON a.seller = p.id`,
	flink: `SELECT name, city, state, a.id FROM auction a JOIN person p ON a.seller = p.id
		WHERE category = 10 AND state IN ('OR', 'ID', 'CA')`,
	listen: tallied[struct {
		Name, City, State string
		ID                int64
	}],
}, {
	name: "q4", work: "average price for a category", listen: tallied[struct{ Category, Average int64 }],
	heddle: `SELECT category, sum(best)::bigint / count(*) AS average FROM (
		SELECT category, max(price) AS best FROM ` + batched("SELECT id, category, price FROM bid b JOIN auction#keepall a ON "+inTime) + ` b
		GROUP BY id, category) q GROUP BY category`,
	flink: `SELECT category, avg(best) AS average FROM (
		SELECT category, max(price) AS best FROM auction a JOIN bid b ON ` + inTime + ` GROUP BY id, category) q GROUP BY category`,
}, {
	name: "q5", work: "hot items", listen: tallied[struct{ Auction, Bids int64 }],
	heddle: `SELECT auction, bids FROM (
		SELECT auction, count(*) AS bids, rank() OVER (PARTITION BY window_end ORDER BY count(*) DESC) AS place
		FROM HOP((SELECT auction FROM bid), INTERVAL '2' SECOND, INTERVAL '10' SECOND) GROUP BY auction, window_end) q WHERE place = 1`,
	flink: `SELECT auction, bids FROM ` + hopCounts + ` c JOIN (
		SELECT max(bids) AS most, window_start, window_end FROM ` + hopCounts + ` GROUP BY window_start, window_end) m
		ON c.window_start = m.window_start AND c.window_end = m.window_end AND bids >= most`,
}, {
	name: "q7", work: "highest bid", listen: tallied[bidRow],
	heddle: `SELECT auction, bidder, price, ts, extra FROM (
		SELECT *, rank() OVER (PARTITION BY window_end ORDER BY price DESC) AS place FROM TUMBLE(TABLE bid, ` + tenSeconds + `) q
		WHERE place = 1`,
	flink: `SELECT auction, bidder, price, ts, extra FROM bid JOIN (
		SELECT max(price) AS best, window_end AS closing FROM TUMBLE(TABLE bid, ` + tenSeconds + ` GROUP BY window_start, window_end) m
		ON price = best WHERE ts BETWEEN closing - INTERVAL '10' SECOND AND closing`,
}, {
	name: "q8", work: "new users",
	heddle: `SELECT id, name, p.window_start AS opening FROM (
		SELECT id, name, window_start, window_end FROM TUMBLE(TABLE person, ` + tenSeconds + ` GROUP BY id, name, window_start, window_end) p
		JOIN (SELECT seller, window_start, window_end FROM TUMBLE(TABLE auction, ` + tenSeconds + ` GROUP BY seller, window_start, window_end) a
		ON id = seller AND p.window_start = a.window_start AND p.window_end = a.window_end`,
	listen: tallied[struct {
		ID      int64
		Name    string
		Opening time.Time
	}],
}, {
	name: "q9", work: "winning bids", listen: tallied[soldRow],
	heddle: `SELECT * FROM (SELECT ` + sold + ` FROM bid b JOIN auction#keepall a ON ` + inTime + `)
		#groupwin(id)#sort(1, price DESC, bid_ts) q`,
	flink: `SELECT ts, id, seller, category, opening, reserve, expires, item, description, extra, bidder, price, bid_ts, bid_extra FROM (
		SELECT ` + sold + `, row_number() OVER (PARTITION BY id ORDER BY price DESC, b.ts) AS place FROM auction a JOIN bid b ON ` + inTime + `)
		WHERE place <= 1`,
}, {
	name: "q11", work: "user sessions",
	heddle: `SELECT bidder, count(*) AS bids,
		SESSION_START(ts, INTERVAL '10' SECOND) AS opening, SESSION_END(ts, INTERVAL '10' SECOND) AS closing
		FROM bid GROUP BY bidder, SESSION(ts, INTERVAL '10' SECOND)`,
	listen: tallied[struct {
		Bidder, Bids     int64
		Opening, Closing time.Time
	}],
}, {
	// The two sides' windows end at different events, so what is compared is each bidder's total.
	name: "q12", work: "windows by arrival", byArrival: true, listen: tallied[struct{ Bidder, Copies int64 }],
	heddle: `SELECT bidder, count(*) AS copies FROM TUMBLE(TABLE bid, INTERVAL '10' SECOND) GROUP BY bidder, window_start, window_end`,
	flink: `SELECT bidder, count(*) AS copies FROM TUMBLE(TABLE arriving_bid, DESCRIPTOR(arrival), INTERVAL '10' SECOND)
		GROUP BY bidder, window_start, window_end`,
}, {
	name: "q13", work: "join with a side table",
	heddle: "SELECT auction, bidder, price, ts, label FROM bid JOIN side ON mod(auction, 10000) = id",
	flink: `SELECT auction, bidder, price, ts, label FROM arriving_bid b JOIN side FOR SYSTEM_TIME AS OF b.arrival
		ON mod(auction, 10000) = id`,
	listen: tallied[struct {
		Auction, Bidder, Price int64
		TS                     time.Time
		Label                  string
	}],
}, {
	name: "q14", work: "calculation",
	heddle: `SELECT auction, bidder, 0.908 * price AS euros,
		CASE WHEN extract(HOUR FROM ts) >= 8 AND extract(HOUR FROM ts) <= 18 THEN 'dayTime'
		WHEN extract(HOUR FROM ts) <= 6 OR extract(HOUR FROM ts) >= 20 THEN 'nightTime' ELSE 'otherTime' END AS shift,
		ts, extra, count_char(extra, 'c') AS letters FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000`,
	listen: tallied[struct {
		Auction, Bidder int64
		Euros           float64
		Shift           string
		TS              time.Time
		Extra           string
		Letters         int64
	}],
}, {
	name: "q15", work: "bidding statistics",
	heddle: "SELECT to_char(ts, 'YYYY-MM-DD') AS dated, " + countedAll +
		" FROM " + batched("SELECT ts, auction, bidder, price FROM bid") + "#keepall b GROUP BY 1",
	flink: "SELECT DATE_FORMAT(ts, 'yyyy-MM-dd') AS dated, " + countedAll + " FROM bid GROUP BY DATE_FORMAT(ts, 'yyyy-MM-dd')",
	listen: tallied[struct {
		Dated string
		bidCounts
		distinctCounts
	}],
}, {
	name: "q16", work: "channel statistics",
	heddle: "SELECT channel, to_char(ts, 'YYYY-MM-DD') AS dated, max(to_char(ts, 'HH24:MI')) AS latest, " + countedAll +
		" FROM " + batched("SELECT ts, auction, bidder, price, channel FROM bid") + "#keepall b GROUP BY 1, 2",
	flink: "SELECT channel, DATE_FORMAT(ts, 'yyyy-MM-dd') AS dated, max(DATE_FORMAT(ts, 'HH:mm')) AS latest, " + countedAll +
		" FROM bid GROUP BY channel, DATE_FORMAT(ts, 'yyyy-MM-dd')",
	listen: tallied[struct {
		Channel, Dated, Latest string
		bidCounts
		distinctCounts
	}],
}, {
	name: "q17", work: "auction statistics",
	heddle: "SELECT auction, to_char(ts, 'YYYY-MM-DD') AS dated, " + countedBids + `, min(price) AS lowest, max(price) AS highest,
		sum(price)::bigint / count(*) AS average, sum(price)::bigint AS total
		FROM ` + batched("SELECT ts, auction, price FROM bid") + ` b GROUP BY 1, 2`,
	flink: "SELECT auction, DATE_FORMAT(ts, 'yyyy-MM-dd') AS dated, " + countedBids + `, min(price) AS lowest, max(price) AS highest,
		avg(price) AS average, sum(price) AS total FROM bid GROUP BY auction, DATE_FORMAT(ts, 'yyyy-MM-dd')`,
	listen: tallied[struct {
		Auction int64
		Dated   string
		bidCounts
		Lowest, Highest, Average, Total int64
	}],
}, {
	name: "q18", work: "last bid", listen: tallied[bid],
	heddle: "SELECT * FROM bid#unique(bidder, auction)",
	flink: `SELECT ts, auction, bidder, price, channel, url, extra FROM (
		SELECT *, row_number() OVER (PARTITION BY bidder, auction ORDER BY ts DESC) AS place FROM bid) WHERE place <= 1`,
}, {
	name: "q19", work: "top ten bids",
	heddle: `SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, ts) AS place
		FROM ` + batched("SELECT * FROM bid") + `#groupwin(auction)#sort(10, price DESC, ts) b`,
	flink: "SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC) AS place FROM bid) WHERE place <= 10",
	listen: tallied[struct {
		bid
		Place int64
	}],
}, {
	name: "q20", work: "bids with their auctions",
	heddle: "SELECT " + sold + ", channel, url FROM bid#keepall b JOIN auction(category = 10)#keepall a ON b.auction = id",
	flink:  "SELECT " + sold + ", channel, url FROM bid b JOIN auction a ON b.auction = id WHERE category = 10",
	listen: tallied[struct {
		soldRow
		Channel, URL string
	}],
}, {
	name: "q21", work: "channel id by a regular expression",
	heddle: "SELECT auction, bidder, price, channel, " + knownChannel + "regexp_substr(url, " + channelID + `, 1, 1, '', 2) END AS id
		FROM bid WHERE regexp_substr(url, ` + channelID + `, 1, 1, '', 2) IS NOT NULL
		OR lower(channel) IN ('apple', 'google', 'facebook', 'baidu')`,
	flink: "SELECT auction, bidder, price, channel, " + knownChannel + "REGEXP_EXTRACT(url, " + channelID + `, 2) END AS id
		FROM bid WHERE REGEXP_EXTRACT(url, ` + channelID + `, 2) IS NOT NULL
		OR lower(channel) IN ('apple', 'google', 'facebook', 'baidu')`,
	listen: tallied[struct {
		Auction, Bidder, Price int64
		Channel, ID            string
	}],
}, {
	name: "q22", work: "URL directories",
	heddle: `SELECT auction, bidder, price, channel,
		split_part(url, '/', 4) AS dir1, split_part(url, '/', 5) AS dir2, split_part(url, '/', 6) AS dir3 FROM bid`,
	flink: `SELECT auction, bidder, price, channel,
		SPLIT_INDEX(url, '/', 3) AS dir1, SPLIT_INDEX(url, '/', 4) AS dir2, SPLIT_INDEX(url, '/', 5) AS dir3 FROM bid`,
	listen: tallied[struct {
		Auction, Bidder, Price    int64
		Channel, Dir1, Dir2, Dir3 string
	}],
}}

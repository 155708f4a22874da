package bench

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Nexmark's events come at 10,000 a second. Of each fifty, one is a new person, three are auctions and the rest are bids.
const (
	eventsPerMilli                   = 10
	auctionsPerPerson, bidsPerPerson = 3, 46
	eventsPerPerson                  = 1 + auctionsPerPerson + bidsPerPerson

	lapEvents   = 500_000
	lapPersons  = lapEvents / eventsPerPerson
	lapAuctions = lapPersons * auctionsPerPerson
	lapMillis   = lapEvents / eventsPerMilli
)

// tape is a lap of events, made beforehand so that neither side pays for that. Each lap has later times and ids than the last.
// It holds no pointers, and so costs no collector anything. Its texts lie in the order of the events, as they would come off a wire.
type tape struct {
	events []taped
	text   string
}

// taped is an event's kind, its time, and its other fields in the order of its struct. A text is its offset and its length.
type taped struct {
	Kind, Millis int64
	Fields       [9]int64
}

const personKind, auctionKind, bidKind = 0, 1, 2

type (
	person struct {
		TS                                    time.Time
		ID                                    int64
		Name, Email, Card, City, State, Extra string
	}
	auction struct {
		TS                                     time.Time
		ID, Seller, Category, Opening, Reserve int64
		Expires                                time.Time
		Item, Description, Extra               string
	}
	bid struct {
		TS                     time.Time
		Auction, Bidder, Price int64
		Channel, URL, Extra    string
	}
)

func (t *tape) textAt(place int64) string { return t.text[place>>32:][:uint32(place)] }

func (e *taped) time(lap int64) time.Time { return time.UnixMilli(e.Millis + lap*lapMillis).UTC() }

func (t *tape) person(lap int64, e *taped) person {
	f := &e.Fields
	return person{e.time(lap), f[0] + lap*lapPersons,
		t.textAt(f[1]), t.textAt(f[2]), t.textAt(f[3]), t.textAt(f[4]), t.textAt(f[5]), t.textAt(f[6])}
}

func (t *tape) auction(lap int64, e *taped) auction {
	f := &e.Fields
	return auction{e.time(lap), f[0] + lap*lapAuctions, f[1] + lap*lapPersons, f[2], f[3], f[4],
		time.UnixMilli(f[5] + lap*lapMillis).UTC(), t.textAt(f[6]), t.textAt(f[7]), t.textAt(f[8])}
}

func (t *tape) bid(lap int64, e *taped) bid {
	f := &e.Fields
	return bid{e.time(lap), f[0] + lap*lapAuctions, f[1] + lap*lapPersons, f[2], t.textAt(f[3]), t.textAt(f[4]), t.textAt(f[5])}
}

// save writes it for Tape.java, and returns the directory.
func (t *tape) save(b *testing.B) string {
	numbers, err := binary.Append(nil, binary.BigEndian, []int64{lapPersons, lapAuctions, lapMillis})
	must(b, err)
	numbers, err = binary.Append(numbers, binary.BigEndian, t.events)
	must(b, err)
	directory := b.TempDir()
	must(b, os.WriteFile(filepath.Join(directory, "numbers"), numbers, 0o600))
	must(b, os.WriteFile(filepath.Join(directory, "text"), []byte(t.text), 0o600))
	return directory
}

// recorder draws events with the sizes and the skews of Nexmark's generator.
type recorder struct {
	*rand.Rand
	letters, text   []byte
	channels        [][2]string // a name and a URL; the first few are hot
	person, auction int64       // the latest
}

const (
	letterCount                 = 1 << 20
	hotChannels, coldChannels   = 4, 10_000
	activePersons, openAuctions = 1000, 100
	// Every hundredth id is hot in its turn, and a few ids are used before they exist.
	hotEvery, idLead = 100, 10
)

func recordTape() *tape {
	r := &recorder{Rand: rand.New(rand.NewPCG(9, 9)), person: 2 * activePersons, auction: 2 * activePersons}
	for range letterCount {
		r.letters = append(r.letters, byte('a'+r.IntN(26)))
	}
	for _, name := range [hotChannels]string{"Google", "Facebook", "Baidu", "Apple"} {
		r.channels = append(r.channels, [2]string{name, r.url()})
	}
	for i := range uint32(coldChannels) {
		url := r.url()
		if r.IntN(10) > 0 {
			url += fmt.Sprint("&channel_id=", bits.Reverse32(i)>>1)
		}
		r.channels = append(r.channels, [2]string{fmt.Sprint("channel-", i), url})
	}
	events, start := make([]taped, lapEvents), time.Date(2025, 1, 1, 7, 58, 0, 0, time.UTC).UnixMilli()
	for i := range int64(lapEvents) {
		switch millis := start + i/eventsPerMilli; {
		case i%eventsPerPerson == 0:
			events[i] = taped{personKind, millis, r.newPerson()}
		case i%eventsPerPerson <= auctionsPerPerson:
			events[i] = taped{auctionKind, millis, r.newAuction(millis)}
		default:
			events[i] = taped{bidKind, millis, r.newBid(i % eventsPerMilli)}
		}
	}
	return &tape{events, string(r.text)}
}

func (r *recorder) newPerson() [9]int64 {
	r.person++
	name := r.oneOf("Ada Bram Cleo Dmitri Eve Farid Greta Hugo Ines Jon Kiri") + " " +
		r.oneOf("Ash Birch Cedar Elm Hazel Larch Maple Oak Rowan")
	card := fmt.Sprintf("%04d %04d %04d %04d", r.IntN(1e4), r.IntN(1e4), r.IntN(1e4), r.IntN(1e4))
	return [9]int64{r.person, r.put(name), r.put(r.word(3, 7) + "@" + r.word(3, 5) + ".com"), r.put(card),
		r.put(r.oneOf("Tucson Fresno Oakland Nampa Salem Eugene Tacoma Spokane Yakima Laramie")), r.put(r.oneOf("AZ CA ID OR WA WY")),
		r.filler(110, 165)}
}

func (r *recorder) newAuction(millis int64) [9]int64 {
	r.auction++
	const meanLifeMillis = openAuctions * eventsPerPerson / auctionsPerPerson / eventsPerMilli
	opening := r.price()
	return [9]int64{r.auction, r.somePerson(0), 10 + r.Int64N(5), opening, opening + r.price(), millis + 1 + r.Int64N(2*meanLifeMillis),
		r.filler(3, 20), r.filler(3, 100), r.filler(310, 470)}
}

// newBid ends its price with its place in its millisecond, so that no ranking by price and time has ties to break.
func (r *recorder) newBid(place int64) [9]int64 {
	auction, channel := r.auction/hotEvery*hotEvery, r.channels[r.IntN(hotChannels)]
	if r.IntN(2) == 0 {
		auction = r.auction + idLead - r.Int64N(openAuctions+idLead)
	}
	if r.IntN(2) == 0 {
		channel = r.channels[hotChannels+r.IntN(coldChannels)]
	}
	price := r.price()/eventsPerMilli*eventsPerMilli + place
	return [9]int64{auction, r.somePerson(1), price, r.put(channel[0]), r.put(channel[1]), r.filler(54, 82)}
}

// somePerson is the hot one three times in four. The hot bidder is one past the hot seller.
func (r *recorder) somePerson(past int64) int64 {
	if r.IntN(4) > 0 {
		return r.person/hotEvery*hotEvery + past
	}
	return r.person + idLead - r.Int64N(activePersons+idLead)
}

func (r *recorder) price() int64 { return int64(math.Pow(10, 2+6*r.Float64())) }

func (r *recorder) url() string {
	return fmt.Sprintf("https://www.example.com/%s/%s/%s/item.htm?query=1", r.word(3, 5), r.word(3, 5), r.word(3, 5))
}

func (r *recorder) word(least, limit int) string {
	return string(r.letters[r.IntN(letterCount-limit):][:least+r.IntN(limit-least)])
}

func (r *recorder) oneOf(words string) string {
	list := strings.Fields(words)
	return list[r.IntN(len(list))]
}

func (r *recorder) filler(least, limit int) int64 { return r.put(r.word(least, limit)) }

func (r *recorder) put(text string) int64 {
	r.text = append(r.text, text...)
	return int64(len(r.text)-len(text))<<32 | int64(len(text))
}

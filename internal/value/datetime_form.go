package value

import (
	"encoding/binary"
	"strconv"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
)

var (
	dateCodec        = codec{momentParser(Date), appendDate, parseDateBinary, appendDateBinary}
	timeCodec        = codec{momentParser(Time), appendTime, parseTimeBinary, appendMicrosBinary}
	timestampCodec   = codec{momentParser(Timestamp), appendTimestamp, parseTimestampBinary, appendMicrosBinary}
	timestampTZCodec = codec{momentParser(TimestampTZ), appendTimestampTZ, parseTimestampBinary, appendMicrosBinary}
)

func appendDate(dst []byte, v Value, _ *time.Location) []byte {
	if v.InfiniteDate() {
		return appendInfinity(dst, v)
	}
	t := v.Midnight()
	return appendEra(appendDay(dst, t), t)
}

func appendTime(dst []byte, v Value, _ *time.Location) []byte {
	return appendClock(dst, uint64(v.word))
}

func appendTimestamp(dst []byte, v Value, _ *time.Location) []byte {
	return appendMoment(dst, v, nil, ' ')
}

func appendTimestampTZ(dst []byte, v Value, zone *time.Location) []byte {
	return appendMoment(dst, v, zone, ' ')
}

// AppendISO8601 appends a timestamp as JSON has it: with a T, and with an offset unless zone is nil.
func AppendISO8601(dst []byte, v Value, zone *time.Location) []byte {
	return appendMoment(dst, v, zone, 'T')
}

func appendMoment(dst []byte, v Value, zone *time.Location, separator byte) []byte {
	if v.InfiniteTimestamp() {
		return appendInfinity(dst, v)
	}
	t := v.Instant()
	if zone != nil {
		t = t.In(zone)
	}
	dst = appendClock(append(appendDay(dst, t), separator), uint64(TimeOfDay(t)))
	if zone != nil {
		_, offset := t.Zone()
		dst = AppendOffset(dst, offset, separator == 'T')
	}
	return appendEra(dst, t)
}

func appendInfinity(dst []byte, v Value) []byte {
	if v.word < 0 {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

func appendDay(dst []byte, t time.Time) []byte {
	year, month, day := t.Date()
	if year <= 0 {
		year = 1 - year
	}
	dst = appendPair(appendPair(dst, uint64(year/100)), uint64(year%100))
	dst = appendPair(append(dst, '-'), uint64(month))
	return appendPair(append(dst, '-'), uint64(day))
}

func appendEra(dst []byte, t time.Time) []byte {
	if t.Year() <= 0 {
		return append(dst, " BC"...)
	}
	return dst
}

func appendClock(dst []byte, micros uint64) []byte {
	dst = appendPair(dst, micros/MicrosPerHour)
	dst = appendPair(append(dst, ':'), micros/MicrosPerMinute%60)
	dst = appendPair(append(dst, ':'), micros/MicrosPerSecond%60)
	fraction := micros % MicrosPerSecond
	if fraction > 0 {
		dst = append(dst, '.')
	}
	for ; fraction > 0; fraction = fraction * 10 % MicrosPerSecond {
		dst = append(dst, byte('0'+fraction*10/MicrosPerSecond))
	}
	return dst
}

// AppendOffset appends an offset east of UTC, as in +05 or -03:30. Zero minutes are left out unless asked for.
func AppendOffset(dst []byte, seconds int, withMinutes bool) []byte {
	sign, n := byte('+'), uint64(max(seconds, -seconds))
	if seconds < 0 {
		sign = '-'
	}
	dst = appendPair(append(dst, sign), n/3600)
	if withMinutes || n%3600 != 0 {
		dst = appendPair(append(dst, ':'), n/60%60)
	}
	if n%60 != 0 {
		dst = appendPair(append(dst, ':'), n%60)
	}
	return dst
}

// appendPair appends n in at least two digits.
func appendPair(dst []byte, n uint64) []byte {
	if n < 100 {
		return append(dst, byte('0'+n/10), byte('0'+n%10))
	}
	return strconv.AppendUint(dst, n, 10)
}

func parseDateBinary(b []byte) (Value, error) {
	v := Int(int64(int32(binary.BigEndian.Uint32(b))))
	if v.InfiniteDate() {
		return v, nil
	}
	return CheckedDate(v.word)
}

func parseTimeBinary(b []byte) (Value, error) {
	micros := binary.BigEndian.Uint64(b)
	if micros > MicrosPerDay {
		return Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "time out of range")
	}
	return Int(int64(micros)), nil
}

func parseTimestampBinary(b []byte) (Value, error) {
	return ShiftTimestamp(Int(int64(binary.BigEndian.Uint64(b))), 0)
}

func appendDateBinary(dst []byte, v Value) []byte {
	return binary.BigEndian.AppendUint32(dst, uint32(v.word))
}

func appendMicrosBinary(dst []byte, v Value) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(v.word))
}

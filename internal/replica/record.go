package replica

import (
	"encoding/binary"
	"hash/crc32"
)

// A record is the data of one Raft entry:
//
//	CRC-32C of the rest (4 bytes) | version (1) | claim (8) | sequence (8) | pieces
//
// A piece is a uvarint, the bytes that its payload still lacks, followed by as many of them as the record holds.
// So only a record's last piece can leave a payload unfinished, and the next record's first goes on with it.
const (
	recordVersion     = 1
	recordHeaderBytes = 21
)

// link is a record's place in a chain. Raft may commit a proposal although the one before it failed, so an owner
// starts a chain of its own with sequence 0, and a record counts only if it follows the last one that did.
type link struct {
	Claim    uint64
	Sequence uint64
}

func (l link) next() link { return link{l.Claim, l.Sequence + 1} }

// startRecord begins a record in buffer.
func startRecord(buffer []byte, at link) []byte {
	record := append(buffer[:0], 0, 0, 0, 0, recordVersion)
	record = binary.BigEndian.AppendUint64(record, at.Claim)
	return binary.BigEndian.AppendUint64(record, at.Sequence)
}

// appendPiece adds as much of a payload as keeps the record within limit, and returns the rest.
// There must be room, as hasRoom tells.
func appendPiece(record, payload []byte, limit int) (longer, rest []byte) {
	record = binary.AppendUvarint(record, uint64(len(payload)))
	n := min(len(payload), limit-len(record))
	return append(record, payload[:n]...), payload[n:]
}

func hasRoom(record []byte, limit int) bool { return len(record)+binary.MaxVarintLen64 < limit }

func sealRecord(record []byte) []byte {
	binary.BigEndian.PutUint32(record, crc32.Checksum(record[4:], castagnoli))
	return record
}

// parseRecord checks a record and returns its link and its pieces.
func parseRecord(record []byte) (link, []byte, error) {
	if len(record) < recordHeaderBytes || binary.BigEndian.Uint32(record) != crc32.Checksum(record[4:], castagnoli) {
		return link{}, nil, damaged("a record of the log is damaged: its checksum does not match")
	}
	if record[4] != recordVersion {
		return link{}, nil, unknownVersion("a record of the log", uint32(record[4]), recordVersion)
	}
	at := link{binary.BigEndian.Uint64(record[5:]), binary.BigEndian.Uint64(record[13:])}
	return at, record[recordHeaderBytes:], nil
}

// cutPiece splits off the first piece. lacking is what its payload lacked before it.
func cutPiece(pieces []byte) (piece []byte, lacking int, rest []byte) {
	length, n := binary.Uvarint(pieces)
	end := n + min(int(length), len(pieces)-n)
	return pieces[n:end], int(length), pieces[end:]
}

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.nio.file.Files;
import java.nio.file.Path;

import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.core.memory.MemorySegmentFactory;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.data.binary.BinaryStringData;

/** Plays the events that nexmark_tape_test.go has made, just as that does. */
final class Tape {
    private static final int PERSON = 0, AUCTION = 1, FIELDS = 11;

    final int events;
    private final long personsPerLap, auctionsPerLap, millisPerLap;
    private final long[] fields;
    private final MemorySegment[] text;

    private final GenericRowData event = new GenericRowData(5);
    private final GenericRowData person = new GenericRowData(7), auction = new GenericRowData(9), bid = new GenericRowData(6);

    Tape(Path directory) throws IOException {
        LongBuffer numbers = ByteBuffer.wrap(Files.readAllBytes(directory.resolve("numbers"))).asLongBuffer();
        personsPerLap = numbers.get();
        auctionsPerLap = numbers.get();
        millisPerLap = numbers.get();
        fields = new long[numbers.remaining()];
        numbers.get(fields);
        events = fields.length / FIELDS;
        text = new MemorySegment[] {MemorySegmentFactory.wrap(Files.readAllBytes(directory.resolve("text")))};
    }

    /** Returns a row of the table "event", which the next call writes over. */
    RowData play(int lap, int number) {
        long persons = lap * personsPerLap, auctions = lap * auctionsPerLap, millis = lap * millisPerLap;
        int at = number * FIELDS, kind = (int) fields[at++];
        event.setField(0, kind);
        event.setField(1, TimestampData.fromEpochMillis(fields[at++] + millis));
        event.setField(2, person);
        event.setField(3, auction);
        event.setField(4, bid);
        if (kind == PERSON) {
            person.setField(0, fields[at] + persons);
            setTexts(person, 1, at);
        } else if (kind == AUCTION) {
            auction.setField(0, fields[at] + auctions);
            auction.setField(1, fields[at + 1] + persons);
            auction.setField(2, fields[at + 2]);
            auction.setField(3, fields[at + 3]);
            auction.setField(4, fields[at + 4]);
            auction.setField(5, TimestampData.fromEpochMillis(fields[at + 5] + millis));
            setTexts(auction, 6, at);
        } else {
            bid.setField(0, fields[at] + auctions);
            bid.setField(1, fields[at + 1] + persons);
            bid.setField(2, fields[at + 2]);
            setTexts(bid, 3, at);
        }
        return event;
    }

    private void setTexts(GenericRowData row, int first, int at) {
        for (int i = first; i < row.getArity(); i++) {
            row.setField(i, textOf(fields[at + i]));
        }
    }

    private StringData textOf(long place) {
        return BinaryStringData.fromAddress(text, (int) (place >> 32), (int) place);
    }
}

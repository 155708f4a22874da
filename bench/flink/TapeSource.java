import java.util.Collection;
import java.util.List;
import java.util.concurrent.CompletableFuture;

import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource.NumberSequenceSplit;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.table.data.RowData;

/** Plays a lap of the tape whenever it is told to. It has no use for splits, and borrows those that Flink insists on. */
final class TapeSource implements Source<RowData, NumberSequenceSplit, Collection<NumberSequenceSplit>> {
    /** Done gives the next turn. */
    record Turn(CompletableFuture<Boolean> another, CompletableFuture<Turn> done) {
        Turn() {
            this(new CompletableFuture<>(), new CompletableFuture<>());
        }
    }

    // The job runs in this process, so these need not travel with it.
    static Tape tape;
    static volatile Turn first;

    private final NumberSequenceSource splits = new NumberSequenceSource(0, 0);

    public SourceReader<RowData, NumberSequenceSplit> createReader(SourceReaderContext context) {
        return new SourceReader<>() {
            private Turn turn = first;
            private int lap, number;

            public InputStatus pollNext(ReaderOutput<RowData> output) {
                if (number == 0 && !turn.another().isDone()) {
                    return InputStatus.NOTHING_AVAILABLE;
                } else if (number == 0 && !turn.another().join()) {
                    return InputStatus.END_OF_INPUT;
                }
                output.collect(tape.play(lap, number));
                if (++number == tape.events) {
                    lap++;
                    number = 0;
                    turn.done().complete(turn = new Turn());
                }
                return InputStatus.MORE_AVAILABLE;
            }

            public CompletableFuture<Void> isAvailable() { return turn.another().thenAccept(another -> {}); }
            public List<NumberSequenceSplit> snapshotState(long checkpoint) { return List.of(); }
            public void addSplits(List<NumberSequenceSplit> splits) {}
            public void notifyNoMoreSplits() {}
            public void start() {}
            public void close() {}
        };
    }

    public Boundedness getBoundedness() { return Boundedness.CONTINUOUS_UNBOUNDED; }

    public SplitEnumerator<NumberSequenceSplit, Collection<NumberSequenceSplit>> createEnumerator(
            SplitEnumeratorContext<NumberSequenceSplit> context) {
        return splits.createEnumerator(context);
    }

    public SplitEnumerator<NumberSequenceSplit, Collection<NumberSequenceSplit>> restoreEnumerator(
            SplitEnumeratorContext<NumberSequenceSplit> context, Collection<NumberSequenceSplit> saved) {
        return splits.restoreEnumerator(context, saved);
    }

    public SimpleVersionedSerializer<NumberSequenceSplit> getSplitSerializer() { return splits.getSplitSerializer(); }

    public SimpleVersionedSerializer<Collection<NumberSequenceSplit>> getEnumeratorCheckpointSerializer() {
        return splits.getEnumeratorCheckpointSerializer();
    }
}

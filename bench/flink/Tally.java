import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.binary.BinaryStringData;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;

/** Sums up a job's net result, just as the tally of flink_test.go does. */
final class Tally implements Sink<RowData> {
    private static final long MIXER = 0x9E3779B97F4A7C15L;

    /** Of the last job that has finished. */
    static volatile String result;

    private final RowType type;

    Tally(RowType type) { this.type = type; }

    public SinkWriter<RowData> createWriter(WriterInitContext context) {
        LogicalType[] types = type.getChildren().toArray(LogicalType[]::new);
        LogicalTypeRoot[] roots = type.getChildren().stream().map(LogicalType::getTypeRoot).toArray(LogicalTypeRoot[]::new);
        int copiesColumn = type.getFieldIndex("copies");
        return new SinkWriter<>() {
            private long rows, sum;

            public void write(RowData row, Context context) {
                long copies = row.getRowKind() == RowKind.INSERT || row.getRowKind() == RowKind.UPDATE_AFTER ? 1 : -1, digest = 0;
                for (int i = 0; i < roots.length; i++) {
                    if (i == copiesColumn) {
                        copies *= row.getLong(i);
                    } else {
                        digest = Long.rotateLeft((digest + numberOf(row, i)) * MIXER, 29);
                    }
                }
                rows += copies;
                sum += copies * digest;
            }

            private long numberOf(RowData row, int i) {
                return switch (roots[i]) {
                    case BIGINT -> row.getLong(i);
                    case DECIMAL -> row.getDecimal(i, ((DecimalType) types[i]).getPrecision(), 3).toUnscaledLong();
                    case TIMESTAMP_WITHOUT_TIME_ZONE -> row.getTimestamp(i, 3).getMillisecond();
                    default -> {
                        BinaryStringData text = (BinaryStringData) row.getString(i);
                        text.ensureMaterialized();
                        int size = text.getSizeInBytes();
                        yield size == 0 ? 0 : size << 16 | text.byteAt(0) << 8 | text.byteAt(size - 1);
                    }
                };
            }

            public void flush(boolean endOfInput) { result = rows + " " + sum; }
            public void close() {}
        };
    }
}

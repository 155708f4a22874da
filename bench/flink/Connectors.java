import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.SinkV2Provider;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.LookupTableSource;
import org.apache.flink.table.connector.source.ScanTableSource;
import org.apache.flink.table.connector.source.SourceProvider;
import org.apache.flink.table.connector.source.lookup.LookupFunctionProvider;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.LookupFunction;
import org.apache.flink.table.types.logical.RowType;

/** Stands behind every table: "side" is looked up, any other that is read is the tape, and any that is written is tallied. */
public final class Connectors implements DynamicTableSourceFactory, DynamicTableSinkFactory {
    public DynamicTableSource createDynamicTableSource(Context context) {
        return context.getObjectIdentifier().getObjectName().equals("side") ? new Side() : new Events();
    }

    public DynamicTableSink createDynamicTableSink(Context context) {
        return new Result((RowType) context.getPhysicalRowDataType().getLogicalType());
    }

    public String factoryIdentifier() { return "bench"; }
    public Set<ConfigOption<?>> requiredOptions() { return Set.of(); }
    public Set<ConfigOption<?>> optionalOptions() { return Set.of(); }

    record Events() implements ScanTableSource {
        public ScanRuntimeProvider getScanRuntimeProvider(ScanContext context) { return SourceProvider.of(new TapeSource()); }
        public ChangelogMode getChangelogMode() { return ChangelogMode.insertOnly(); }
        public DynamicTableSource copy() { return this; }
        public String asSummaryString() { return "tape"; }
    }

    record Result(RowType type) implements DynamicTableSink {
        public SinkRuntimeProvider getSinkRuntimeProvider(Context context) { return SinkV2Provider.of(new Tally(type)); }
        public ChangelogMode getChangelogMode(ChangelogMode offered) { return offered; }
        public DynamicTableSink copy() { return this; }
        public String asSummaryString() { return "tally"; }
    }

    record Side() implements LookupTableSource {
        public LookupRuntimeProvider getLookupRuntimeProvider(LookupContext context) { return LookupFunctionProvider.of(new SideRows()); }
        public DynamicTableSource copy() { return this; }
        public String asSummaryString() { return "side"; }
    }

    public static final class SideRows extends LookupFunction {
        private final Map<Long, List<RowData>> rows = new HashMap<>();

        public void open(FunctionContext context) {
            for (long id = 0; id < 10_000; id++) {
                rows.put(id, List.of(GenericRowData.of(id, StringData.fromString(Long.toString(id)))));
            }
        }

        public Collection<RowData> lookup(RowData key) { return rows.get(key.getLong(0)); }
    }
}

/** int8 is a bigint. Other integers and floats are numbers. All but booleans and arrays is PostgreSQL's text. */
export type Value = null | boolean | number | bigint | string | Value[];

export type Row = readonly Value[];

export type Parameter = Value | undefined | Date | Uint8Array | object;

export interface Column {
  name: string;
  /** As in pg_type, such as "int8" or "timestamptz". An array's ends in "[]". */
  type: string;
}

/** Returns what turns the JSON of a row into its values, in place. */
export function decoder(columns: Column[]): (row: Value[]) => Row {
  const converted = columns.flatMap(({ type }, place) => {
    const convert = converters[type.replace("[]", "")];
    return convert ? [{ place, convert }] : [];
  });
  return (row) => {
    for (const { place, convert } of converted) {
      row[place] = decode(row[place] ?? null, convert);
    }
    return row;
  };
}

type Converter = (text: string) => Value;

const converters: Record<string, Converter> = { int8: BigInt, float4: Number, float8: Number };

function decode(value: Value, convert: Converter): Value {
  if (Array.isArray(value)) {
    return value.map((element) => decode(element, convert));
  }
  return typeof value === "string" ? convert(value) : value;
}

/** JSON.stringify, but for what that would refuse or turn into null. */
export function encode(data: unknown): string {
  return JSON.stringify(data, function (this: Record<string, unknown>, name, value) {
    const original = this[name];
    if (original instanceof Uint8Array) {
      return `\\x${Array.from(original, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
    }
    if (original instanceof Date) {
      return original.toISOString();
    }
    return typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value)) ? String(value) : value;
  });
}

/** Returns a text that two lists share only if they are equal. A value counts the same before and after decoding. */
export function identify(values: Row): string {
  let text = "";
  for (const value of values) {
    const own = Array.isArray(value) ? identify(value) : Object.is(value, -0) ? "-0" : String(value);
    text += value === null ? "-" : `${own.length}:${own}`;
  }
  return text;
}

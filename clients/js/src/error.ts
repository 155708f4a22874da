/** An error as the server reports it. */
export interface Report {
  /** The SQLSTATE. */
  code: string;
  message: string;
  detail?: string;
  hint?: string;
  /** In the statement, in characters from 1. */
  position?: number;
}

export interface Notice extends Report {
  severity: string;
}

export class HeddleError extends Error implements Report {
  override readonly name = "HeddleError";
  readonly code: string;
  declare readonly detail?: string;
  declare readonly hint?: string;
  declare readonly position?: number;

  constructor({ code, message, ...rest }: Report, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
    Object.assign(this, rest);
  }
}

/** Whether the server is at fault, so that another may do. */
export function ofTheServer({ code }: Report): boolean {
  return code.startsWith("57P") || code === "08001" || code === "08006";
}

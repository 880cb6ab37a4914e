/** What is wrong with a value, before its place is known. */
export class Diagnostic {
  readonly message: string;
  readonly fix: string;

  constructor(message: string, fix: string) {
    this.message = message;
    this.fix = fix;
  }
}

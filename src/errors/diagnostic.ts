/** What is wrong, and what to do about it. A refusal adds its code, and a problem in a site file its place. */
export class Diagnostic {
  readonly message: string;
  readonly fix: string;

  constructor(message: string, fix: string) {
    this.message = message;
    this.fix = fix;
  }
}

/** With where it was found, such as an offset in a text or a path in the site. */
export type DiagnosticAt<Place> = [place: Place, diagnostic: Diagnostic];

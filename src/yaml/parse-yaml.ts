import { Composer, CST, type Document, isScalar, Lexer, type ParsedNode, Parser, type YAMLError } from 'yaml';
import { Diagnostic, type DiagnosticAt } from '../errors/diagnostic.ts';
import { withCommas } from '../util/words.ts';
import { MAX_DEPTH, MAX_TOKENS } from './limits.ts';
import { NOT_UTF8 } from './read-text.ts';

const NO_BREAK_FIX = 'Replace the no-break spaces (U+00A0) in this file with plain spaces.';
const NOT_TEXT = new Diagnostic('the file is not UTF-8 text', 'Save it as UTF-8, and check that it is a site file.');
const EMPTY = new Diagnostic('the file is empty', 'Describe the site in it; garboard init writes a starter file.');
const TAB = new Diagnostic('this line is indented with a tab', 'Indent with spaces.');
const ODD_SPACE = new Diagnostic('this line is indented with a no-break space', NO_BREAK_FIX);
const SECOND_DOCUMENT = new Diagnostic(
  'a second YAML document starts here',
  'Keep one document in each file, and layer files by repeating -f.',
);
const BARE_VARIABLE = new Diagnostic('inside { } or [ ], YAML misreads a bare ${…}', 'Quote the value: "${NAME}".');
const TOO_DEEP = new Diagnostic(
  `maps and lists nest deeper than the limit of ${MAX_DEPTH} levels`,
  'Look for brackets that are not closed; a site needs 4 levels.',
);
const TOO_MANY_TOKENS = new Diagnostic(
  `the file is longer than the limit of ${withCommas(MAX_TOKENS)} YAML tokens`,
  'Split it, and layer the parts by repeating -f.',
);

/** Those whose fix speaks of a site file. */
export const EXCEEDED_LIMITS = [TOO_DEEP, TOO_MANY_TOKENS];

/** The root of the one document in `text`, or what keeps it from being read. */
export function parseYaml(text: string): ParsedNode | DiagnosticAt<number>[] {
  const roots: ParsedNode[] = [];
  for (const document of parseDocuments(text)) {
    if (Array.isArray(document)) return document;
    if (roots.push(document.contents) > 1) return [[document.range[0], SECOND_DOCUMENT]];
  }
  return roots[0] ?? [[0, EMPTY]];
}

type FullDocument = Document.Parsed & { contents: ParsedNode };

/** Each document that is not empty. The list ends at one that cannot be read, with its diagnostics. */
export function parseDocuments(text: string): (FullDocument | DiagnosticAt<number>[])[] {
  const notText = text.search(NOT_UTF8);
  if (notText >= 0) return [[[notText, NOT_TEXT]]];

  // YAML takes a no-break space for part of the key, which then lands on the wrong level.
  const oddIndent = text.search(/^ *\u00a0/m);
  if (oddIndent >= 0) return [[[oddIndent, ODD_SPACE]]];

  const { tokens, diagnostics } = tokenize(text);
  if (diagnostics.length > 0) return [diagnostics];

  const documents: FullDocument[] = [];
  for (const document of compose(tokens)) {
    if (document.errors.length > 0) return [...documents, syntaxDiagnostics(document.errors, text)];
    if (hasContent(document)) documents.push(document);
  }
  return documents;
}

function compose(tokens: CST.Token[]): Document.Parsed[] {
  // Each stray token becomes an Error, and in a file of garbage their stack traces would take most of the time.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    // The library finds repeated keys in quadratic time, so they are left to buildTree.
    return [...new Composer({ uniqueKeys: false, schema: 'core' }).compose(tokens, true)];
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

function hasContent(document: Document.Parsed): document is FullDocument {
  return document.contents !== null && !(isScalar(document.contents) && document.contents.value === null);
}

/** Feeds the parser by hand, so that a limit stops it before anything recurses or piles up. */
function tokenize(text: string): { tokens: CST.Token[]; diagnostics: DiagnosticAt<number>[] } {
  const parser = new Parser();
  const tokens: CST.Token[] = [];
  const diagnostics: DiagnosticAt<number>[] = [];
  let count = 0;
  let previous = '';
  for (const lexeme of new Lexer().lex(text)) {
    const offset = parser.offset;
    if (lexeme === '{' && previous.endsWith('$')) diagnostics.push([offset - 1, BARE_VARIABLE]);
    previous = lexeme;
    tokens.push(...parser.next(lexeme));
    if (lexeme !== CST.SCALAR && ++count > MAX_TOKENS) return { tokens, diagnostics: [[offset, TOO_MANY_TOKENS]] };
    if (parser.stack.length > MAX_DEPTH && depthOf(parser.stack) > MAX_DEPTH) {
      return { tokens, diagnostics: [[offset, TOO_DEEP]] };
    }
  }
  return { tokens: [...tokens, ...parser.end()], diagnostics };
}

function depthOf(stack: CST.Token[]): number {
  return stack.filter((token) => CST.isCollection(token)).length;
}

/** What follows a syntax error is mostly its echo, so only tabs are reported beyond the first. */
export function syntaxDiagnostics(errors: YAMLError[], text: string): DiagnosticAt<number>[] {
  const tabs = errors.filter(({ code }) => code === 'TAB_AS_INDENT');
  if (tabs.length > 0) return tabs.map(({ pos }) => [pos[0], TAB]);
  const { pos, message } = errors.reduce((first, error) => (error.pos[0] < first.pos[0] ? error : first));
  const fix = text.includes('\u00a0')
    ? NO_BREAK_FIX
    : 'Check the indentation, quotes and brackets here and just above. Quote a value that contains ": ".';
  return [[pos[0], new Diagnostic(`this is not valid YAML: ${message.split('\n')[0]?.slice(0, 160)}`, fix)]];
}

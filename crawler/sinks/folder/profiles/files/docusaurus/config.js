// The settings that the pages need. The title, the tree and the redirects are data, in site.json.
const fs = require('node:fs');
const path = require('node:path');
const site = require('./site.json');

const MISREAD_AS_INDEX = /(?:^|\/)(?:readme|([^/]+)\/\1)$/i;
// An editor whose name is not known is given by account id or user key.
const USER_ID = /^(?:[0-9a-f]{24,32}|\w+:[0-9a-f-]{36})$/;

async function parseFrontMatter(file) {
  const parsed = await file.defaultParseFrontMatter(file);
  const docs = path.join(__dirname, '..', 'docs');
  const id = path.relative(docs, file.filePath).replaceAll(path.sep, '/').replace(/\.md$/, '');
  const {last_modified_at: date, last_modified_by: author = ''} = parsed.frontMatter;
  const derived = {};
  if (id === site.home) derived.slug = '/';
  else if (MISREAD_AS_INDEX.test(id)) derived.slug = `/${id}`;
  if (site.lists.includes(id)) derived.displayed_sidebar = 'defaultSidebar';
  if (date) derived.last_update = author && !USER_ID.test(author) ? {date, author} : {date};
  return {...parsed, frontMatter: {...derived, ...parsed.frontMatter}};
}

// The tree in site.json. A page that it lacks joins the others of its folder, last or at its sidebar_position.
function sidebarItemsGenerator({docs}) {
  const unplaced = new Map(docs.filter(({id}) => !site.lists.includes(id)).map((doc) => [doc.id, doc]));
  const top = [];
  const byFolder = new Map([['.', top], [path.posix.dirname(site.home), top]]);
  let keys = 0;
  const category = (label, items, doc) => ({type: 'category', label, items, link: doc && {type: 'doc', id: doc.id}});
  function insert(siblings, item, doc) {
    siblings.splice((doc?.sidebarPosition ?? Infinity) - 1, 0, {...item, key: String(keys++)});
  }
  function add(siblings, {title, id, url, children}) {
    const doc = unplaced.get(id);
    unplaced.delete(id);
    const items = [];
    children.forEach((child) => add(items, child));
    // Among several spaces, a home page goes by the name of its space.
    const isSpace = siblings === top && !site.home;
    const label = doc?.frontMatter.sidebar_label ?? (doc && !isSpace ? doc.title : title);
    if (items.length) insert(siblings, category(label, items, doc), doc);
    else if (doc) insert(siblings, {type: 'doc', id, label}, doc);
    else if (url) insert(siblings, {type: 'link', label, href: url});
    if (doc && !byFolder.has(path.posix.dirname(id))) {
      byFolder.set(path.posix.dirname(id), items.length ? items : siblings);
    }
  }
  function itemsOf(folder) {
    if (!byFolder.has(folder)) {
      const index = unplaced.get(`${folder}/index`);
      unplaced.delete(index?.id);
      byFolder.set(folder, []);
      const label = index?.title ?? path.posix.basename(folder);
      insert(itemsOf(path.posix.dirname(folder)), category(label, byFolder.get(folder), index), index);
    }
    return byFolder.get(folder);
  }
  site.tree.forEach((item) => add(top, item));
  for (const [id, doc] of unplaced) {
    const siblings = itemsOf(path.posix.dirname(id));
    if (unplaced.has(id)) insert(siblings, {type: 'doc', id}, doc);
  }
  return top;
}

function remarkExport() {
  function visit(node, inHeading) {
    const size = node.type === 'image' && /#(width|height)=(\d+)$/.exec(node.url);
    const isLink = node.type === 'link' || node.type === 'image';
    if (isLink && !URL.canParse(node.url, 'https://site/')) {
      // Such as http://host:port/ in prose, on which the build would stop.
      return node.children ?? [{type: 'text', value: node.alt}];
    }
    // The table of contents puts an image's text into its HTML as it is.
    if (node.type === 'image' && inHeading) node.alt = node.alt?.replaceAll('<', '‹');
    if (size) {
      const hProperties = {className: ['sized'], style: `${size[1]}: ${size[2]}px`};
      const image = {...node, url: node.url.slice(0, size.index)};
      return [{type: 'sized', data: {hName: 'span', hProperties}, children: [image]}];
    }
    if (node.name === 'a' && node.attributes.every(({name}) => name === 'id')) node.name = 'Anchor';
    node.children &&= node.children.flatMap((child) => visit(child, inHeading || node.type === 'heading'));
    return [node];
  }
  return (root) => void visit(root, false);
}

function exportPlugin() {
  return {
    name: 'confluence-export',
    getThemePath: () => path.join(__dirname, 'theme'),
    getClientModules: () => [require.resolve('katex/dist/katex.min.css'), path.join(__dirname, 'style.css')],
    postBuild({outDir}) {
      for (const [file, html] of Object.entries(site.redirects)) {
        try {
          fs.mkdirSync(path.dirname(path.join(outDir, file)), {recursive: true});
          fs.writeFileSync(path.join(outDir, file), html, {flag: 'wx'});
        } catch (error) {
          console.warn(`No redirect was written: ${error.message}`);
        }
      }
    },
  };
}

module.exports = async () => ({
  title: site.title,
  url: 'https://docs.example.com',
  baseUrl: '/',
  trailingSlash: true,
  onBrokenLinks: 'throw',
  onBrokenAnchors: 'throw',
  future: {
    v4: {removeLegacyPostBuildHeadAttribute: true},
    faster: {swcJsLoader: true, swcJsMinimizer: true, lightningCssMinimizer: true, rspackBundler: true, mdxCrossCompilerCache: true},
    // Git would name the export, not the editor.
    experimental_vcs: false,
  },
  markdown: {
    format: 'mdx',
    mermaid: true,
    // These would rewrite text and code.
    emoji: false,
    mdx1Compat: {comments: false, admonitions: false, headingIds: false},
    hooks: {onBrokenMarkdownLinks: 'throw'},
    parseFrontMatter,
  },
  presets: [
    [
      'classic',
      {
        blog: false,
        docs: {
          routeBasePath: '/',
          exclude: ['**/_*.{md,mdx}', ...site.hidden],
          numberPrefixParser: false,
          showLastUpdateAuthor: true,
          showLastUpdateTime: true,
          sidebarItemsGenerator,
          beforeDefaultRemarkPlugins: [remarkExport],
          remarkPlugins: [(await import('remark-math')).default],
          rehypePlugins: [[(await import('rehype-katex')).default, {strict: false}]],
        },
      },
    ],
  ],
  themes: [
    '@docusaurus/theme-mermaid',
    ['@easyops-cn/docusaurus-search-local', {docsRouteBasePath: '/', indexBlog: false, hashed: true}],
    exportPlugin,
  ],
  themeConfig: {
    navbar: {title: site.title},
    colorMode: {respectPrefersColorScheme: true},
    prism: {
      magicComments: [],
      additionalLanguages: ['bash', 'csharp', 'diff', 'groovy', 'java', 'php', 'powershell', 'ruby', 'scala'],
    },
  },
});
